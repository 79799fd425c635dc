"""Recorders whose header is no row of names above the samples. It is rewritten as comments, line for line."""

import re

HEADER_LINES = 200  # BIOPAC takes two for each channel.


def plain_header(lines: list[str]) -> list[str]:
    """From a file's first lines. Those of any other recorder stay as they are."""
    head = "\n".join(lines)
    if head.startswith("Interval=\t"):  # LabChart has a line for each setting, and some hold numbers.
        head = re.sub(r"(?m)^(?!ChannelTitle)\w+=.*", lambda line: "# " + line[0].replace("\t", " "), head)
        head = head.replace("ChannelTitle=\t", "# ", 1)
    elif head.startswith("# OpenSignals") and head.count('"column"') == 1:  # Its names are a list in JSON.
        head = re.sub(r'.*"column": \[(.*?)\].*', lambda line: "# " + re.sub(", *", "\t", line[1]), head)
    elif "sec/sample" in head:  # BIOPAC puts the number of samples below each name.
        head = re.sub(r"(?m)(CH\d+[\t,]?\n)(?=[1-9]\d+[\t,][\d\t,]*$)", r"\1# ", head)
    return head.split("\n")
