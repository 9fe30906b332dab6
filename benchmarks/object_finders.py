"""Finding a photo's objects, against DETR and SAM as `transformers` runs them: float32, and SAM at 1024 pixels.

    python -m benchmarks.object_finders PHOTO...

Both sides use the ResNet of `transformers` in DETR, as timm's needs torchvision. Models are loaded before the timing.
"""

import argparse
from functools import partial

import numpy as np
import torch
from transformers import AutoConfig, AutoImageProcessor, AutoProcessor, DetrForObjectDetection, SamModel

from benchmarks.timing import cpu_seconds
from copasg_metrics.matching import mask_ious
from copasg_models.inference.detection import replace_timm_backbone
from copasg_models.inference.object_finders import DETECTOR, SAM, load_finder
from copasg_models.modeling.inputs import read_photo


def load_stock():
    config = AutoConfig.from_pretrained(DETECTOR)
    detr = DetrForObjectDetection.from_pretrained(DETECTOR, config=config, key_mapping=replace_timm_backbone(config))
    detr_processor = AutoImageProcessor.from_pretrained(DETECTOR)
    sam, sam_processor = SamModel.from_pretrained(SAM), AutoProcessor.from_pretrained(SAM)

    @torch.no_grad()
    def find(photo):
        outputs = detr(**detr_processor(photo, return_tensors="pt"))
        boxes = detr_processor.post_process_object_detection(outputs, 0.7, [photo.size[::-1]])[0]["boxes"]
        inputs = sam_processor(photo, input_boxes=[boxes.tolist()], return_tensors="pt")
        logits = sam(**inputs, multimask_output=False).pred_masks
        masks = sam_processor.post_process_masks(logits, inputs["original_sizes"], inputs["reshaped_input_sizes"])
        return masks[0][:, 0].numpy()

    return find


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", nargs="+")
    photos = [read_photo(path)[0] for path in parser.parse_args().photos]
    find_stock, find = load_stock(), load_finder(DETECTOR)
    times, ious = [], []
    for photo in photos:
        stock_time, stock = cpu_seconds(partial(find_stock, photo))
        time, found = cpu_seconds(partial(find, photo))
        masks = [item.mask for item in found]
        times.append((stock_time, time))
        ious += mask_ious(np.array(masks), len(masks), stock, len(stock)).max(axis=1).tolist()
    stock_time, time = np.mean(times, axis=0)
    print(f"CPU time for a photo: {time:.1f} s against {stock_time:.1f} s, {stock_time / time:.1f} times as fast.")
    print(f"Our {len(ious)} masks have a mean IoU of {np.mean(ious):.2f} with the nearest of theirs.")


if __name__ == "__main__":
    main()
