"""Translation in the application. Slicer's libraries alone have none."""

try:
    from slicer.i18n import tr
except ImportError:
    tr = str

__all__ = ["tr"]
