"""Plain names for the kinds of label and for the partners' permissions."""

KINDS = {"binary": "One of two outcomes", "multiclass": "One of several classes", "regression": "A number"}
PERMISSIONS = {
    "embeddings": (
        "Learned summaries",
        "A few numbers about each customer, which hint at the partner's data. The neural network needs them.",
    ),
    "components": (
        "Component scores",
        "Each customer's place on the main patterns in the partner's data, which reveals much about single customers.",
    ),
}
FEW_FEATURES = (
    "Scores from one or two features",
    "For a partner with fewer than three. You could work out its values from the scores.",
)
