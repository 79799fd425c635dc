"""The matrix as Markdown tables and a chart."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def number(value):
    """Two digits or so: the machine's noise is larger than the third."""
    return (
        "" if not value else f"{float(f'{value:.3g}'):,.0f}" if value >= 10 else f"{value:#.2g}".rstrip(".")
    )


def line(*cells):
    return f"| {' | '.join(cells)} |"


def table(names, lines):
    return "\n".join([line(*names), "|" + "---|" * len(names), *lines])


def named(call):
    name, _, rest = call.partition(", ")
    return f"`{name}`" + (f", {rest}" if rest else "")


def later_line(row):
    ratio = number(row.peer and row.peer_ms / row.ms)
    return line(
        named(row.call),
        row.input,
        number(row.ms),
        f"{number(row.peer_ms)} ({row.peer})" if row.peer else "",
        f"**{ratio}**" if row.peer and row.peer_ms < row.ms else ratio,
        number(row.floor_ms) if row.floor_ms >= 0.001 else "< 0.001" if row.floor_ms else "",
    )


def first_line(row, cold, warm, peer):
    return line(
        named(row.call), row.input, number(cold), number(warm), f"{number(peer)} ({row.peer})" if peer else ""
    )


def markdown(machine, groups, firsts):
    single, double = (f"{machine.operations[bits] / 1e6:,.0f}" for bits in (32, 64))
    rates = f"{single} GFLOP/s in single precision and {double} in double"
    parts = [f"The floors are from {machine.n_bytes / 1e6:,.0f} GB/s, and {rates}."]
    for title, rows in groups.items():
        names = ("Call", "Input", "xica (ms)", "Fastest peer (ms)", "Peer / xica", "Floor (ms)")
        parts += [f"## {title}", table(names, map(later_line, rows))]
    if firsts:
        names = ("Call", "Input", "First on a machine (s)", "First in a process (s)", "Peer's first (s)")
        parts += ["## First calls", table(names, (first_line(*first) for first in firsts))]
    return "\n\n".join(parts)


def write_docs(text, groups):
    page = DOCS / "matrix.md"
    marked = re.compile(r"(?<=<!-- matrix -->\n).*(?=\n<!-- end of the matrix -->)", re.DOTALL)
    page.write_text(marked.sub(lambda _: text, page.read_text()))
    chart(groups).savefig(DOCS / "figures/matrix.png", dpi=80)


def chart(groups):
    from matplotlib.figure import Figure

    figure = Figure((12, 4.8), layout="constrained")
    against_peers, against_floor = figure.subplots(1, 2)
    for title, rows in groups.items():
        if rows := [row for row in rows if row.peer]:
            against_peers.scatter(
                [row.ms for row in rows], [row.peer_ms / row.ms for row in rows], 18, label=title
            )
    against_peers.axhline(1, color="k", linewidth=0.8)
    against_peers.set(
        xscale="log", yscale="log", xlabel="xica's time (ms)", ylabel="Fastest peer's time / xica's"
    )
    against_peers.set_title("Every cell that has a peer")

    series = {}
    for row in next(iter(groups.values())):
        size = int(row.input.split(", ")[0].split(" x ")[-2])
        series.setdefault(f"{row.call}, {row.input.split(', ')[1]}", {})[size] = row.ms / row.floor_ms
    for (label, points), style in zip(series.items(), ("o-", "s--", "^:"), strict=False):
        against_floor.plot(list(points), list(points.values()), style, color="0.25", label=label)
    sizes = sorted({size for points in series.values() for size in points})
    against_floor.set(xscale="log", xlabel="Sources", ylabel="xica's time / floor", ylim=(0, None))
    against_floor.set_xticks(sizes, map(str, sizes))
    against_floor.minorticks_off()
    against_floor.set_title("Cost per operation")
    against_floor.legend()
    figure.legend(*against_peers.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
