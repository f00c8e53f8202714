"""Selects installed fonts for labels and file names in any script."""

from matplotlib import font_manager

DEFAULT_FAMILY = "DejaVu Sans"


def select_font_families(text: str) -> tuple[list[str], dict[int, str]]:
    """Return the font families that cover `text`, and a `str.translate` table for the remaining characters.

    The table replaces each character that no installed font has with its code point, so that different
    labels remain distinguishable.
    """
    # Last Resort has a placeholder glyph for every code point.
    installed = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and not font.name.startswith("Last Resort")
    }
    families, missing = [], set(map(ord, text))
    for family in [DEFAULT_FAMILY, *sorted(installed - {DEFAULT_FAMILY})]:
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        covered = {code_point for code_point in missing if font.get_char_index(code_point)}
        if covered or family == DEFAULT_FAMILY:
            families.append(family)
        missing -= covered
        if not missing:
            break
    return families, {code_point: f"[U+{code_point:04X}]" for code_point in missing}
