"""All cells, by the table that they go in."""

import audio
import jobs
import signals
import tables


def groups():
    return {
        "ICA by the number of sources": list(signals.by_channels()),
        "ICA by shape and dtype": list(signals.by_shape()),
        "Other calls on signals": list(signals.other_methods()),
        "Audio": list(audio.cells()),
        "CCA and mixtures": list(tables.cells()),
        "Trials, concepts, files and figures": list(jobs.library_cells()),
        "Commands": list(jobs.command_cells()),
    }


def gpu_groups():
    return {"On the GPU": list(signals.gpu_cells())}
