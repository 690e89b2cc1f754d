"""Colours and text helpers for both light and dark themes."""

from html import escape

from AnyQt.QtCore import Qt
from AnyQt.QtGui import QColor, QFont, QPalette, QStaticText, QTextOption, QTransform
from AnyQt.QtWidgets import QLabel
from Orange.widgets.utils.colorpalettes import Dark2Colors, Glasbey

ACCENT_COLOR = QColor("#D9731A")
BLUE = QColor("#3D8FD1")
GRAY = QColor(140, 140, 140)

# Orange's palettes, without near-greys and colours with low contrast on white or dark grey.
PATTERN_COLORS = [
    QColor(*map(int, rgb))
    for rgb in (
        Glasbey.palette[18],
        *Dark2Colors.palette[[1, 0, 3, 5, 2, 4]],
        *Glasbey.palette[[3, 0, 5, 30, 1, 32, 15, 22, 50]],
    )
]

# On a scale of 0 to 255. Text is black on a lighter background, and white otherwise.
_LUMA_THRESHOLD = 150


def apply_alpha(color: QColor, alpha: float) -> QColor:
    """Return a copy of `color` with the opacity `alpha`, from 0 to 1."""
    color = QColor(color)
    color.setAlphaF(alpha)
    return color


def blend_colors(color: QColor, background: QColor, weight: float) -> QColor:
    """Return the opaque colour `weight` * `color` + (1 - `weight`) * `background`."""
    channels = zip(color.getRgb()[:3], background.getRgb()[:3], strict=True)
    return QColor(*(round(weight * value + (1 - weight) * base) for value, base in channels))


def get_muted_text_color(palette: QPalette) -> QColor:
    """Return the colour for secondary text: the text colour of `palette`, blended with its base."""
    return blend_colors(palette.color(QPalette.Text), palette.color(QPalette.Base), 0.65)


def get_contrasting_text_color(background: QColor) -> QColor:
    """Return black for a light `background` and white for a dark one."""
    red, green, blue, _ = background.getRgb()
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return QColor("black" if luma > _LUMA_THRESHOLD else "white")


def format_tooltip(title: str, *lines: str) -> str:
    """Return HTML with the bold `title` above `lines`, all escaped. Empty strings are omitted."""
    parts = [f"<b>{escape(title)}</b>"] if title else []
    parts += [escape(line) for line in lines if line]
    return f"<p>{'<br>'.join(parts)}</p>"


def create_wrapped_text(
    text: str, annotation: str, annotation_color: QColor, font: QFont, width: float
) -> QStaticText:
    """Return the plain `text` and its `annotation` in parentheses, wrapped to `width` pixels."""
    html = escape(text)
    if annotation:
        html += f' <i style="color: {annotation_color.name()}">({escape(annotation)})</i>'
    option = QTextOption()
    option.setWrapMode(QTextOption.WrapAtWordBoundaryOrAnywhere)
    static_text = QStaticText(html)
    static_text.setTextFormat(Qt.RichText)
    static_text.setTextOption(option)
    static_text.setTextWidth(max(width, 40))
    static_text.prepare(QTransform(), font)
    return static_text


def create_plain_label(bold: bool = False, scale: float = 1.0) -> QLabel:
    """Return a word-wrapping plain-text label, with its font size multiplied by `scale`.

    Its minimum width does not depend on the text, so a long word cannot widen the window.
    """
    label = QLabel(wordWrap=True, textFormat=Qt.PlainText, minimumWidth=1)
    label.setTextInteractionFlags(Qt.TextSelectableByMouse)
    font = label.font()
    font.setBold(bold)
    font.setPointSizeF(scale * font.pointSizeF())
    label.setFont(font)
    return label
