"""Small clips whose objects' places are known. (0, 0) is the centre of the top left pixel."""

import av
import numpy as np
import scipy

HEIGHT, WIDTH = 144, 256
RED, BLUE, SKIN = (220, 40, 30), (30, 60, 210), (225, 170, 140)
_DOWN, _ACROSS = np.indices((HEIGHT, WIDTH), np.float32)


def wall(width=WIDTH):
    rng = np.random.default_rng(0)
    grain = scipy.ndimage.gaussian_filter(rng.normal(size=(HEIGHT, width, 3)), (2, 2, 1))
    return np.float32(130 + 12 * grain / grain.std())


def paint(frame, colour, x, y, radius, length=0.0, angle=0.0, opacity=1.0):
    """Paints a disc, or a rod with round ends that is turned anticlockwise."""
    own = (_ACROSS - x + 1j * (_DOWN - y)) * np.exp(1j * angle)
    distance = np.hypot((abs(own.real) - length / 2).clip(0), own.imag)
    cover = opacity * (radius + 0.5 - distance).clip(0, 1)[..., None]
    frame += cover * (np.float32(colour) - frame)


def filmed(count, draw, shake=0.0):
    """`draw` takes a frame and its index. The light flickers, and the sensor has noise."""
    rng, behind, frames = np.random.default_rng(1), wall(), []
    shifts = shake * rng.normal(size=(count, 2))
    for at, shift in enumerate(shifts - shifts.mean(0)):
        draw(frame := behind.copy(), at)
        if shake:
            frame = scipy.ndimage.shift(frame, (*shift, 0), order=1, mode="nearest")
        frames.append(frame * rng.normal(1, 0.02) + rng.normal(0, 1.5, frame.shape))
    return np.uint8(np.clip(frames, 0, 255))


def write(path, frames, rate=30):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path
