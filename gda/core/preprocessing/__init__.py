"""From features to terms: encoding, transforms, feature selection and collinearity."""
