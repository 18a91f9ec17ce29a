"""What an audit can find. Importing this loads no array code."""

# Each issue with its meaning. Stores hold an issue as its place here, so a new one goes last.
ISSUES = {
    "blurry": "Out of focus or shaken, even in its sharpest part",
    "dark": "Underexposed",
    "bright": "Overexposed or washed out",
    "blank": "Shows nothing",
    "tiny": "Far smaller than the other images",
    "odd-shape": "Far longer or squarer than the other images",
    "grey": "Without colour, among images that have it",
    "outlier": "Unlike the other images of its label, or of the collection",
    "suspect": "Its label is probably wrong",
    "duplicate": "Shows nothing that its keeper does not, and can be removed",
    "conflict": "One picture with two labels",
    "leak": "One picture or shoot in two splits",
}
NUMBERS = {issue: number for number, issue in enumerate(ISSUES)}


def names_of(bits: int) -> list[str]:
    """The issues in a set that has bit `NUMBERS[issue]` for each."""
    return [issue for issue, number in NUMBERS.items() if bits >> number & 1]
