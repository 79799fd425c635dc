"""Audio files as FFmpeg writes them."""

import fractions
import io
import types

import av
import numpy as np


def encoded(audio, rate, container, codec, *, piped=False, video=False, options=None, **settings):
    """The bytes of (channels, samples). A pipe cannot go back to fill in the header."""
    file = io.BytesIO()
    target = types.SimpleNamespace(write=file.write) if piped else file
    with av.open(target, "w", format=container, options=options) as output:
        pictures = output.add_stream("mpeg4", rate=5, width=16, height=16) if video else None
        layout = {1: "mono", 2: "stereo"}[len(audio)]
        stream = output.add_stream(codec, rate=rate, layout=layout, options=settings)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio, np.float32), "fltp", layout)
        frame.sample_rate, frame.pts, frame.time_base = rate, 0, fractions.Fraction(1, rate)
        packets = [*stream.encode(frame), *stream.encode()]
        if pictures:
            black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            packets += [*pictures.encode(black), *pictures.encode()]
        output.mux(packets)
    return file.getvalue()
