"""Stacks of covariance or scatter matrices: one for each Gaussian, or one that all share.

`CovarianceStack` is the protocol. `DenseCovariance` stores every entry. `LowRankCovariance` stores a diagonal and a few
rows, and allocates no p × p matrix.
"""
