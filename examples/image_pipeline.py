"""Prepares photographs for a network that takes MNN's packed layout: crop, flip, normalise and pack.

    python examples/image_pipeline.py [--picture FILE]

The two photographs are those that scikit-learn ships, by danielbuechele and vultilion (Flickr, CC BY 2.0).
"""

import argparse
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from png import write_png
from sklearn.datasets import load_sample_images

import mshadowpy as ms
from mshadowpy import nn

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)
SIDE = 416


def cropped_and_mirrored(photos: Any) -> Any:
    """Return a view of the middle of (N, H, W, 3), from right to left."""
    top, left = ((extent - SIDE) // 2 for extent in photos.shape[1:3])
    return photos[:, top : top + SIDE, left : left + SIDE][:, :, ::-1]


def prepare(photos: ms.Tensor) -> ms.FeatureMap:
    """From uint8 NHWC to float32 NC4HW4. The arithmetic is done on the way into the result, with no temporary."""
    normalised = (cropped_and_mirrored(photos).astype(ms.float32) / 255 - MEAN) / STD
    return ms.FeatureMap(normalised, "NHWC").to("NC4HW4")


def prepare_with_numpy(photos: Any) -> Any:
    """The same, for comparison."""
    packed = np.zeros((len(photos), 1, SIDE, SIDE, 4), np.float32)
    packed[:, 0, :, :, :3] = (cropped_and_mirrored(photos).astype(np.float32) / 255 - MEAN) / STD
    return packed


def thumbnails(batch: ms.FeatureMap) -> ms.Tensor:
    """Undo the packing and the normalising, and return the images side by side at half size."""
    small = ms.FeatureMap(nn.pool(batch.to("NCHW").data, "mean", 2, 2), "NCHW").to("NHWC")
    return ms.concat(list(small.data * STD + MEAN), axis=1)


def main() -> None:
    """Prepare the photographs both ways, and draw what the network would see."""
    parser = argparse.ArgumentParser(description="Turn photographs into a packed, normalised batch.")
    parser.add_argument("--picture", type=Path, default=Path("batch.png"), help="where to draw (default: %(default)s)")
    options = parser.parse_args()
    if not options.picture.parent.is_dir():
        parser.error(f"there is no folder {options.picture.parent}")

    arrays = np.stack(load_sample_images().images)
    photos = ms.asarray(arrays)
    batch = prepare(photos)
    print(f"{photos.dtype} {photos.shape} to {batch}")
    print(f"the same bits as NumPy: {np.array_equal(batch.data, prepare_with_numpy(arrays))}")
    seconds = min(timeit.repeat(lambda: prepare(photos).data.eval(), number=1, repeat=20))
    numpy_seconds = min(timeit.repeat(lambda: prepare_with_numpy(arrays), number=1, repeat=20))
    print(f"a batch takes {seconds * 1e3:.2f} ms; with NumPy, {numpy_seconds * 1e3:.2f} ms")
    write_png(options.picture, thumbnails(batch))
    print(f"drew {options.picture}")


if __name__ == "__main__":
    main()
