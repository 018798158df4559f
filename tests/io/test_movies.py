"""One growing tree, saved in every way that users save it, must give the same masks."""

import json
import subprocess
from struct import pack

import numpy as np
import pytest
import tifffile
from imageio_ffmpeg import get_ffmpeg_exe, write_frames
from PIL import Image
from scipy import ndimage

from epiform.errors import InputError
from epiform.io.export import write_gif, write_movie
from epiform.io.movies import read_movie
from epiform_book.kidney.trees import draw_tree

MASKS = np.array([draw_tree(k, side=160, width=9)[:, 5:-5] for k in (1, 2, 3)])
BYTES = MASKS * np.uint8(255)
RNG = np.random.default_rng(0)
RAMP = np.linspace(0, 1, MASKS.shape[2])
GFP = RNG.poisson(500 + 600 * RAMP + 400 * MASKS).astype(np.uint16)
OTHER = RNG.poisson(300, GFP.shape).astype(np.uint16)
GREEN = np.stack([OTHER // 64, GFP // 8, OTHER // 64], axis=-1).astype(np.uint8)
LABELS = (MASKS * (1 + np.arange(MASKS.shape[2]) // 20 * 900)).astype(np.uint16)
INVERTED_LUT = np.tile(np.arange(255, -1, -1, dtype=np.uint16) * 256, (3, 1))


def tiff(data, axes=None, **options):
    def save(folder):
        metadata = {"metadata": {"axes": axes}} if axes else {}
        tifffile.imwrite(folder / "a.tif", data, **metadata, **options)
        return folder / "a.tif"

    return save


def numbered(data, suffix, mode=None, numbers=(9, 10, 11)):
    def save(folder):
        for number, frame in zip(numbers, data, strict=True):
            picture = Image.fromarray(frame)
            (picture.quantize() if mode == "P" else picture).save(folder / f"t{number}.{suffix}")
        return sorted(folder.iterdir())  # as a shell would: 10 before 9

    return save


def pages(data, name, **options):
    def save(folder):
        first, *rest = map(Image.fromarray, data)
        first.save(folder / name, save_all=True, append_images=rest, **options)
        return folder / name

    return save


def animation(data, name):
    def save(folder):
        if name.endswith(".gif"):
            write_gif(folder / name, data, fps=10)
        else:
            size = data[0].shape[1::-1]
            encoder = write_frames(folder / name, size, fps=10, quality=7, macro_block_size=1)
            for frame in (None, *map(np.ascontiguousarray, data)):
                encoder.send(frame)
            encoder.close()
        return folder / name

    return save


def appended(folder):
    for frame in BYTES:
        tifffile.imwrite(folder / "a.tif", frame, append=True)
    return folder / "a.tif"


def deep_colour_png(folder):
    from imagecodecs import png_encode

    for number, frame in enumerate(MASKS * np.uint16(200)):
        (folder / f"{number}.png").write_bytes(png_encode(np.dstack([0 * frame, frame, 0 * frame])))
    return folder


RGB = np.repeat(BYTES[..., None], 3, axis=-1)
GREY = {"photometric": "minisblack"}
EXACT = {
    "one bit": tiff(MASKS, **GREY),
    "0 and 1": tiff(MASKS.astype(np.uint8), **GREY),
    "dark on light": tiff(~BYTES, **GREY),
    "offset 16 bit": tiff(MASKS * np.uint16(256) + 1000, **GREY),
    "big-endian": tiff(MASKS * np.uint16(300), "TYX", imagej=True, byteorder=">"),
    "one page header": tiff(BYTES, "TYX", imagej=True, truncate=True),
    "NaN background": tiff(np.where(MASKS, np.float32(1), np.nan), **GREY),
    "frames as colour planes": tiff(BYTES, photometric="rgb", planarconfig="separate"),
    "time as Z": tiff(BYTES, "ZYX", imagej=True),
    "inverted lookup table": tiff(BYTES, "TYX", imagej=True, colormap=INVERTED_LUT),
    "Z and T": tiff(np.stack([BYTES * (RAMP < 0.5), BYTES * (RAMP >= 0.5)], 1), "TZYX", ome=True),
    "planar RGB": tiff(np.moveaxis(RGB, -1, 1), photometric="rgb", planarconfig="separate"),
    "labels": tiff(LABELS, **GREY),
    "LZW": pages(BYTES, "a.tif", compression="tiff_lzw"),
    "appended": appended,
    "PNG": numbered(BYTES, "png"),
    "palette PNG": numbered(RGB // np.uint8([1, 2, 5]), "png", "P"),
    "palette TIFF": numbered(RGB // np.uint8([1, 2, 5]), "tif", "P"),
    "black on transparent": numbered(np.concatenate([0 * RGB, BYTES[..., None]], -1), "png"),
    "16-bit colour PNG": deep_colour_png,
    "decimal names": numbered(BYTES, "bmp", numbers=(0.25, 0.5, 10)),
    "GIF": animation(RGB, "a.gif"),
}
CLOSE = {
    "fluorescence": tiff(GFP, "TYX", imagej=True),
    "transmitted light": tiff(4000 - GFP, "TYX", ome=True),
    "float": tiff((GFP / 65535).astype(np.float32), **GREY),
    "16-bit PNG": numbered(GFP, "png"),
    "green RGB": tiff(GREEN, photometric="rgb"),
    "JPEG mask": numbered(BYTES, "jpg"),
    "JPEG fluorescence": numbered(GREEN, "jpg"),
    "soft edges": numbered(ndimage.gaussian_filter(~BYTES, (0, 1, 1)), "png"),
    "fluorescence GIF": pages(GREEN, "a.gif"),
    "MP4": animation(RGB, "a.mp4"),
    "fluorescence MP4": animation(GREEN, "a.mp4"),
}


def overlap(movie):
    masks = np.array(list(movie.masks()))
    return ((masks & MASKS).sum(axis=(1, 2)) / (masks | MASKS).sum(axis=(1, 2))).min()


@pytest.mark.parametrize("form", EXACT)
def test_lossless_forms_give_the_very_masks(form, tmp_path):
    assert overlap(read_movie(EXACT[form](tmp_path))) == 1


@pytest.mark.parametrize("form", CLOSE)
def test_noisy_and_lossy_forms_give_nearly_the_masks(form, tmp_path):
    # Branches are 9 pixels wide, so this allows a quarter of a pixel along each edge.
    assert overlap(read_movie(CLOSE[form](tmp_path))) > 0.94


def test_channels_must_be_chosen(tmp_path):
    path = tiff(np.stack([OTHER, GFP], 1), "TCYX", imagej=True)(tmp_path)
    assert overlap(read_movie(path, channel=2)) > 0.94
    for channel in (None, 0, 3):
        with pytest.raises(InputError, match="`channel`"):
            read_movie(path, channel=channel)


def test_frames_stored_as_channels_need_their_times(tmp_path):
    path = tiff(BYTES, imagej=True)(tmp_path)
    assert overlap(read_movie(path, interval=1)) == 1
    with pytest.raises(InputError, match="`interval`"):
        read_movie(path)


def test_one_label_can_be_chosen(tmp_path):
    path = EXACT["labels"](tmp_path)
    assert np.array_equal(list(read_movie(path, label=2701).masks()), LABELS == 2701)
    with pytest.raises(InputError, match="`label`"):
        read_movie(path, label=5)


@pytest.mark.parametrize(
    ("options", "size", "times"),
    [
        (
            {
                "imagej": True,
                "resolution": (0.4, 0.4),
                "metadata": {"unit": "micron", "finterval": 1800},
            },
            2.5,
            [0, 0.5, 1],
        ),
        (
            {
                "imagej": True,
                "resolution": (400, 400),
                "metadata": {"unit": "mm", "finterval": 30, "tunit": "min"},
            },
            2.5,
            [0, 0.5, 1],
        ),
        (
            {"imagej": True, "resolution": (2, 2), "metadata": {"unit": r"\u00B5m", "fps": 7}},
            0.5,
            None,
        ),
        ({"imagej": True, "resolution": (300, 300), "metadata": {"unit": "inch"}}, None, None),
        ({"resolution": (300, 300), "resolutionunit": "inch", "metadata": {}}, None, None),
        (
            {
                "ome": True,
                "metadata": {
                    "PhysicalSizeX": 650,
                    "PhysicalSizeXUnit": "nm",
                    "TimeIncrement": 7200,
                },
            },
            0.65,
            [0, 2, 4],
        ),
        (
            {
                "ome": True,
                "metadata": {"Plane": {"DeltaT": [0, 60, 180], "DeltaTUnit": ["min"] * 3}},
            },
            None,
            [0, 1, 3],
        ),
    ],
)
def test_calibration_is_read_and_dpi_is_not(options, size, times, tmp_path):
    options["metadata"]["axes"] = "TYX"
    movie = read_movie(tiff(BYTES, **options, **GREY)(tmp_path))
    assert movie.pixel_size_um == pytest.approx(size)
    assert movie.times_h == pytest.approx(times)


@pytest.mark.parametrize("times", [[0, 0.5, 1], [2, 3, 4], [0, 1 / 3, 5], [0], [7]])
def test_a_written_movie_needs_no_options(times, tmp_path):
    write_movie(tmp_path / "a.tif", MASKS[: len(times)], times_h=times, pixel_size_um=7.3)
    movie = read_movie(tmp_path / "a.tif")
    assert np.array_equal(list(movie.masks()), MASKS[: len(times)])
    assert movie.times_h == pytest.approx(times)
    assert movie.pixel_size_um == pytest.approx(7.3)


def test_unnumbered_files_keep_the_order_given(tmp_path):
    names = ("start", "middle", "end")
    numbered(BYTES, "png", numbers=names)(tmp_path)
    assert overlap(read_movie([tmp_path / f"t{name}.png" for name in names])) == 1


@pytest.mark.parametrize(
    "form",
    [
        "0 and 1",
        "time as Z",
        "one page header",
        "Z and T",
        "LZW",
        "appended",
        "PNG",
        "JPEG mask",
        "GIF",
        "MP4",
    ],
)
@pytest.mark.parametrize("kept", [0.001, 0.4, 0.7, 0.9])
def test_truncated_files_are_refused_by_name(form, kept, tmp_path):
    paths = (EXACT | CLOSE)[form](tmp_path)
    path = paths[-1] if isinstance(paths, list) else paths
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=path.name):
        list(read_movie(paths).masks())


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.mp4", "a.csv"])
@pytest.mark.parametrize("content", [None, b"", b"time,density\n0,1\n"])
def test_missing_empty_and_wrong_files_are_refused_by_name(name, content, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_movie(tmp_path / name)


@pytest.mark.parametrize(
    ("save", "options", "cause"),
    [
        (tiff(np.stack([BYTES, BYTES]), **GREY), {}, "which axis is time"),
        (tiff(BYTES[0] * 0 + (RAMP > 0.5).astype(np.uint8)), {}, "`polarity`"),
        (
            tiff(BYTES, imagej=True, resolution=(1, 2), metadata={"unit": "um", "axes": "TYX"}),
            {},
            "square",
        ),
        (numbered(BYTES, "png", numbers=(1, 2, 4)), {"interval": 1}, "gaps"),
        (numbered(BYTES, "png", numbers=("1_c1", "1_c2", "2_c1")), {}, "channel"),
        (numbered([BYTES[0], BYTES[1], BYTES[2, 1:]], "png"), {}, "differs in size"),
        (animation(RGB[[0, 0, 1, 2]], "a.gif"), {"interval": 1}, "different times"),
        (lambda folder: folder, {}, "no images"),
        (EXACT["PNG"], {"times": [0, 1]}, "3 frames"),
        (EXACT["PNG"], {"times": [0, 1, 1]}, "increase"),
        (EXACT["PNG"], {"times": [0, 1, 2], "interval": 1}, "one of them"),
        (EXACT["PNG"], {"pixel_size": -1}, "`pixel_size`"),
        (EXACT["PNG"], {"threshold": 120}, "`threshold`"),
        (EXACT["PNG"], {"polarity": "green"}, "`polarity`"),
    ],
)
def test_ambiguous_input_names_its_cause(save, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_movie(save(tmp_path), **options)


@pytest.mark.parametrize("shape", [(1, 10_001, 10_001), (5001, 16, 16)])
def test_limits_are_enforced_from_the_header(shape, tmp_path):
    # No pixels are written: the file is sparse.
    tifffile.imwrite(
        tmp_path / "a.tif", shape=shape, dtype="uint8", imagej=True, metadata={"axes": "TYX"}
    )
    with pytest.raises(InputError, match="limit"):
        read_movie(tmp_path / "a.tif")


def test_the_authors_stacks_are_five_frames_of_either_polarity(measured):
    for name in ("c2.tif", "expectedOutput_c2_mask.tif"):
        areas = [mask.mean() for mask in read_movie(measured / "heinrich2022" / name).masks()]
        assert len(areas) == 5
        assert 0.01 < areas[0] < areas[2] < areas[4] < 0.2


@pytest.mark.parametrize("movie", [GFP, 4000 - GFP])
@pytest.mark.parametrize("blank", [0 * GFP, 0 * GFP + 65535, OTHER // 10])
def test_a_blank_plane_does_not_spoil_a_projection(movie, blank, tmp_path):
    stack = np.stack([blank, movie, movie], 1)
    assert overlap(read_movie(tiff(stack, "TZYX", imagej=True)(tmp_path))) > 0.94
    (mask,) = read_movie(tiff(stack[2], "ZYX", imagej=True)(tmp_path), times=[0]).masks()
    assert np.mean(mask != MASKS[2]) < 0.06 * MASKS[2].mean()


@pytest.mark.parametrize(
    ("record", "resolution", "size"),
    [("um", 2500, 4), ("um", 100, 100), ("cm", 2500, 4), ("cm", 118, None), ("micron", 0.5, 2)],
)
def test_a_resolution_per_centimetre_is_read_as_imagej_reads_it(record, resolution, size, tmp_path):
    options = {"resolution": (resolution, resolution), "resolutionunit": "centimeter"}
    path = tiff(BYTES[0], description=f"ImageJ=1.54f\nunit={record}\n", metadata=None, **options)
    assert read_movie(path(tmp_path)).pixel_size_um == pytest.approx(size)


def ome_positions(folder):
    with tifffile.TiffWriter(folder / "a.ome.tif") as file:
        for movie, size in [(BYTES[::-1], 1), (BYTES, 2)]:
            file.write(movie, metadata={"axes": "TYX", "PhysicalSizeX": size}, **GREY)
    return folder / "a.ome.tif"


def micromanager_positions(folder):
    """Micro-Manager's stack: a summary, pages whose pixels start 162 bytes in, and an index."""
    summary = {"MicroManagerVersion": "2", "Frames": 3, "Positions": 2, "PixelSize_um": 2}
    text = json.dumps(summary).encode().ljust(100)
    rows, columns = BYTES.shape[1:]
    body, index, start, length = b"", b"", 140, 162 + rows * columns + 100
    for number, (time, place) in enumerate(np.ndindex(3, 2)):
        at = start + number * length
        tags = [(256, 4, 1, columns), (257, 4, 1, rows), (258, 3, 1, 8), (259, 3, 1, 1)]
        tags += [(262, 3, 1, 1), (273, 4, 1, at + 162), (277, 3, 1, 1), (278, 4, 1, rows)]
        tags += [(279, 4, 1, rows * columns), (51123, 2, 100, at + length - 100)]
        head = pack("<H", len(tags)) + b"".join(pack("<HHII", *tag) for tag in tags)
        head += pack("<I", (at + length) * (number < 5))
        body += head.ljust(162, b"\0") + BYTES[time if place else 2 - time].tobytes() + text
        index += pack("<5I", 0, 0, time, place, at)
    marks = pack("<9I", start, 54773648, start + len(body), 0, 0, 0, 0, 2355492, len(text))
    path = folder / "a_MMStack.ome.tif"
    path.write_bytes(b"II*\0" + marks + text + body + pack("<II", 3453623, 6) + index)
    return path


@pytest.mark.parametrize("save", [ome_positions, micromanager_positions])
def test_one_of_several_positions_can_be_chosen(save, tmp_path):
    path = save(tmp_path)
    assert overlap(movie := read_movie(path, position=2)) == 1
    assert movie.pixel_size_um == 2
    assert np.array_equal(list(read_movie(path, position=1).masks()), MASKS[::-1])
    for position in (None, 0, 3):
        with pytest.raises(InputError, match="`position`"):
            read_movie(path, position=position)


def video(folder, name, *options, rate=7):
    source = ["-f", "rawvideo", "-pix_fmt", "gray", "-s", "150x160", "-r", str(rate), "-i", "-"]
    command = [get_ffmpeg_exe(), "-v", "error", *source, *options, str(folder / name)]
    subprocess.run(command, input=BYTES.tobytes(), check=True)
    return folder / name


@pytest.mark.parametrize(
    ("options", "rate"),
    [
        ("-c:v rawvideo -pix_fmt pal8", 0.2),
        ("-c:v mjpeg -q:v 2", 1000),
        ("-c:v libx264 -pix_fmt yuv420p", 29.97),
        ("-c:v png -enc_time_base 1/70", 7),  # empty chunks between the frames
        ("-f lavfi -i sine=d=2 -c:v mpeg4 -q:v 2 -c:a pcm_s16le", 7),  # sound outlasts the picture
        ("-c:v ffv1 -seekable 0", 7),  # written as a stream
    ],
)
def test_valid_avis_are_read(options, rate, tmp_path):
    path = video(tmp_path, "a.avi", *options.split(), rate=rate)
    assert overlap(read_movie(path, interval=1)) > 0.94


@pytest.mark.parametrize("form", ["a.avi -c:v rawvideo", "a.mp4 -movflags faststart -g 1"])
def test_a_video_that_still_plays_is_refused_if_it_is_cut(form, tmp_path):
    path = video(tmp_path, *form.split())
    path.write_bytes(path.read_bytes()[: int(0.8 * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read_movie(path)
