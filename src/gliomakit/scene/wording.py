"""The package's messages, put in the terms of a panel.

They are written for the command line too, and name its options and commands. Every message passes through `for_a_panel`
on its way to the screen, so one that is added later needs no entry here to lose them.
"""

import re

# What the panel calls the control that does an option's job.
CONTROLS = {
    "--t1": "T1",
    "--t1c": "T1c",
    "--t2": "T2",
    "--flair": "FLAIR",
    "--dwi": "Diffusion",
    "--dsc-ge": "GE DSC",
    "--dsc-se": "SE DSC",
    "--dsc-hybrid": "Hybrid DSC",
    "--gre": "GRE echoes",
    "--gre-phase": "GRE phase",
    "--se": "SE echoes",
    "--adc": "ADC map",
    "--aif": "Artery",
    "--aif-se": "Artery",
    "--white-matter": "White matter",
    "--bval": "b-values",
    "--bvec": "Directions",
    "--te": "Echo times",
    "--tr": "Time between DSC volumes",
    "--field-strength": "Field strength",
    "--mask": "Open mask",
}
_OPTION, _COMMAND = r"(?<![^\s(`'\"])--[a-z][a-z0-9-]*", r"`glioma [^`]*`|(?<=use )glioma batch|glioma maps"
# Advice that takes another form in a panel. The first pattern that a sentence holds decides.
_ADVICE = {
    r"Say which is which with --t1": "Load the scans with Add Data, and choose each in its list.",
    r"--(flair|t1c) (FILE|')": "Load the scans with Add Data, and choose only those that belong together.",
    r"--(encoding|sheet|decimal)\b": "Save the table again as one UTF-8 CSV file, with decimal points.",
    r"--duplicates\b": "Keep one row for each patient in the table.",
    r"`glioma doctor`": "Press Doctor, under Settings in the More tab.",
    r"[Uu]se glioma batch": "Open one patient's folder, or add the folders to the Worklist tab.",
}
# A reader who clicks in a view gives no coordinates.
_POINT = r"The point \([^)]*\)( lies [^.]*\.)(?: Points are in RAS mm\.)?"
_PHRASES = {
    rf" \({_OPTION}[^()]*\)": "",
    r"give --column \"?(\w+)=NAME\"?": r'head it "\1" in the table',
    r"with --column \"?(\w+)=NAME\"?": r'by heading it "\1" in the table',
    r"give --column \w+=(?=\.)": "remove it from the table",
    r", or give --labels whole": "",
    r"Run `glioma analyze` or `glioma batch` on": "Run GliomaKit on",
    r"--(te|tr|bval|field-strength) (?:[a-z-]+=|FILE, or --bval )?(?=[0-9A-Z])": r"--\1: ",
    r"--labels ": "",
    r"(?<=[a-z]) (?:with|by) (?=--(?:aif|white-matter)\b)": " under ",
    r"`?glioma maps`?": "GliomaKit",
}


def for_a_panel(text: str) -> str:
    """The text without the command line's options and commands.

    An option becomes the panel's control for it. Advice that only the command line can follow is left out.

    >>> for_a_panel("The bolus changes R2 more than R2*. Check that --dsc-ge and --dsc-se are not swapped.")
    'The bolus changes R2 more than R2*. Check that "GE DSC" and "SE DSC" are not swapped.'
    >>> for_a_panel("The worker ran out of memory. Run again with fewer --jobs.")
    'The worker ran out of memory.'
    >>> for_a_panel("The point (-18, 189, 102) lies outside the brain. Points are in RAS mm.")
    'That click lies outside the brain.'
    """
    text = re.sub(_POINT, r"That click\1", text)
    if not _cites(text):
        return text
    lines = (re.split(r"(?<=[.?]) (?=[A-Z`-])", line) for line in text.split("\n"))
    kept = (" ".join(filter(None, (_sentence(one, n == 0) for n, one in enumerate(line)))) for line in lines)
    return "\n".join(kept)


def _cites(text: str) -> bool:
    return bool(re.search(f"{_OPTION}|{_COMMAND}", text))


def _sentence(text: str, is_first: bool) -> str:
    """The first sentence of a message names the cause, so it is never left out."""
    if not _cites(text):
        return text
    if advice := next((advice for pattern, advice in _ADVICE.items() if re.search(pattern, text)), None):
        cause = re.split(rf"[,:;] [^,:;]*(?:{_OPTION}|{_COMMAND})", text)[0]
        return f"{cause}. {advice}" if is_first and not _cites(cause) else advice
    for pattern, plain in _PHRASES.items():
        text = re.sub(pattern, plain, text)
    text = re.sub(_OPTION, lambda found: f'"{CONTROLS[found[0]]}"' if found[0] in CONTROLS else found[0], text)
    if _cites(text) and not is_first:
        return ""
    text = re.sub(_OPTION, lambda found: f'"{found[0][2:].replace("-", " ")}"', text)
    return re.sub(_COMMAND, "GliomaKit", text)
