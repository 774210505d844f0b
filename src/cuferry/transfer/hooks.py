"""What the native walks call for every object that they do not know, and to word their errors."""

from ..backends.streams import stream_handle
from .elements import as_columns, as_elements, measure_matrix, refuse_array, refuse_shape
from .members import as_characters, as_record, as_text, refuse_missing
from .numbers import as_enum, as_number, refuse_range, steps
from .shared import check_overlaps, check_repeats
from .targets import plan_fill, refuse_into, takes_array, takes_list, takes_members
from .value import borrowed_part

__all__ = [
    "as_characters",
    "as_columns",
    "as_elements",
    "as_enum",
    "as_number",
    "as_record",
    "as_text",
    "borrowed_part",
    "check_overlaps",
    "check_repeats",
    "measure_matrix",
    "plan_fill",
    "refuse_array",
    "refuse_into",
    "refuse_missing",
    "refuse_range",
    "refuse_shape",
    "steps",
    "stream_handle",
    "takes_array",
    "takes_list",
    "takes_members",
]
