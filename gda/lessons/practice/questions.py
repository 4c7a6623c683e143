"""Five review questions, each as (lesson page, step number, question)."""

from gda.lessons.practice.state import Question

QUESTIONS = [
    (
        "univariate",
        4,
        Question(
            "Why does the class with the largest score also have the largest posterior?",
            {
                "A score is a posterior, written on another scale for each class": (
                    "One scale serves all classes: a posterior is $e^{g_k}$ over a sum that they share."
                ),
                "A score is the log posterior, plus an amount that all classes share": (
                    "The shared amount and the logarithm both leave the order as it is."
                ),
                "It does only when the priors are equal": (
                    "The score includes $\\log\\pi_k$, so it holds for any priors."
                ),
            },
            1,
        ),
    ),
    (
        "prior_shifts",
        2,
        Question(
            "An LDA decision function is a slope $n$ times each feature, plus a constant $c$. "
            "Which part does a prior change?",
            {
                "Only $c$": "It adds the log prior odds to the constant, so the boundary slides and never turns.",
                "Only $n$": "The slopes come from the means and the covariance, and a prior touches neither.",
                "Both, because the priors weight the pooled covariance": (
                    "Pooling is weighted by the counts of rows. Changing a prior afterwards leaves every Gaussian "
                    "as it was."
                ),
            },
            0,
        ),
    ),
    (
        "lda_vs_qda",
        4,
        Question(
            "Why does QDA's decision function keep its quadratic terms, when LDA's loses them?",
            {
                "LDA drops them as an approximation": (
                    "Nothing is approximated. Given one covariance, they are equal in every score and cancel exactly."
                ),
                "QDA's classes have different volumes": (
                    "The volume term is a constant. Two ellipses of one area but different tilt still give a "
                    "curved boundary."
                ),
                "Each class has its own covariance, so those terms differ between the scores": (
                    "They come from each class's $\\Sigma^{-1}$, and cancel only if the covariances are equal."
                ),
            },
            2,
        ),
    ),
    (
        "prior_shifts",
        4,
        Question(
            "Class 1 is $N(0, 1)$ and class 2 is $N(0, 4)$. Why do both boundary points go when $\\pi_2$ rises to 0.8?",
            {
                "They slide out of the picture": "They move inwards, and meet at 0 when $\\pi_2 = 2/3$.",
                "Class 1's density is at most twice class 2's, and the priors are now 1 to 4": (
                    "Even at $x = 0$, its best point, class 1 loses once $\\pi_2$ passes $2/3$."
                ),
                "The larger prior makes class 2 wider": (
                    "A prior scales a curve up or down. It never changes a variance."
                ),
            },
            1,
        ),
    ),
    (
        "costs",
        3,
        Question(
            "How does a prior differ from a cost?",
            {
                "They are two names for one weight": (
                    "With two classes they can give the same boundary, but never the same posteriors; with three, "
                    "not always the same boundaries."
                ),
                "A cost changes the posterior, and a prior only the decision": (
                    "It is the other way round. What a mistake costs cannot change how likely a class is."
                ),
                "A prior changes the posterior, and a cost only the decision": (
                    "A prior says how common a class is. A cost says what to do with the posterior that follows."
                ),
            },
            2,
        ),
    ),
]
