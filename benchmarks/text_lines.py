"""Rendered lines of text, as a recogniser takes them, and how much of one reading another keeps."""

import difflib
import random

import numpy as np

WORDS = """invoice total amount paid order number quick brown foxes jump over lazy dogs delivery address March Station
Street London weight 12.5kg No.731 2049-07-16 $84.20 (copy) ZIP 90210 warranty expires Quality JAVA sphinx""".split()
OTHER_WORDS = """Receipt subtotal VAT 19% balance due cashier Thank you! gate B27 seat 14F Zurich Oslo platform exit
keep frozen below -18C Lot#58A6 50mg tablets www.example.org +44 7946 0958 Chapter IV quartz vexing jugs
EUR 1,307.65""".split()
FONTS = [f"DejaVu{name}.ttf" for name in ("Serif", "Sans", "SansMono", "Sans-Bold", "SerifCondensed-Italic")]
HEIGHT, WIDTH = 48, 320


def rendered(count, seed, *, held_out=False):
    """Each is float32[1, 3, 48, 320], in its own size, colours, blur and noise.

    Those that are `held_out` have other words, fonts and sizes than the lines that calibrate.
    """
    from PIL import Image, ImageDraw, ImageFilter, ImageFont

    choose, noise, lines = random.Random(seed), np.random.default_rng(seed), []
    for _ in range(count):
        if held_out:
            font = ImageFont.truetype(choose.choice(FONTS), choose.randint(18, 38))
        else:
            font = ImageFont.load_default(choose.randint(22, 34))
        text = " ".join(choose.choices(OTHER_WORDS if held_out else WORDS, k=4))
        while font.getlength(text) > WIDTH - 8:
            text = text.rpartition(" ")[0]
        paper, ink = (tuple(choose.randint(low, low + 70) for _ in "RGB") for low in (185, 0))
        image = Image.new("RGB", (WIDTH, HEIGHT), paper)
        ImageDraw.Draw(image).text((4, HEIGHT // 2), text, ink, font, anchor="lm")
        pixels = np.array(image.filter(ImageFilter.GaussianBlur(choose.uniform(0, 1)))) + noise.normal(
            0, 4, (HEIGHT, WIDTH, 3)
        )
        lines.append((pixels.clip(0, 255) / 127.5 - 1).transpose(2, 0, 1)[None].astype(np.float32))
    return lines


def characters(scores):
    """The greedy reading of a CTC output, as numbers."""
    best = scores[0].argmax(-1)
    return best[(best != 0) & (best != np.r_[0, best[:-1]])].tolist()


def share_kept(readings, expected):
    """A character that is changed, lost or added counts as one lost."""
    lost = 0
    for found, wanted in zip(readings, expected, strict=True):
        edits = difflib.SequenceMatcher(None, wanted, found, autojunk=False).get_opcodes()
        lost += sum(max(end - start, stop - first) for kind, start, end, first, stop in edits if kind != "equal")
    return 1 - lost / sum(map(len, expected))
