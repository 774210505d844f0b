"""One module a rule."""

from cuferry.tools.lint.rules import (
    by_value,
    direction,
    element_count,
    host_dereference,
    host_pointer,
    managed_flags,
    other_type,
    overrun,
    owning_copy,
    partial_object,
    pitch,
    pointer_size,
    pointer_table,
    polymorphic_copy,
    size_twice,
    stray_address,
    unchecked_allocation,
    width,
)

# A call gets one finding, from the first rule that objects: causes come before their consequences.
RULES = {
    module.check.name: module.check
    for module in (
        owning_copy,
        polymorphic_copy,
        by_value,
        stray_address,
        pointer_table,
        direction,
        managed_flags,
        size_twice,
        pointer_size,
        width,
        element_count,
        other_type,
        partial_object,
        pitch,
        overrun,
        host_dereference,
        host_pointer,
        unchecked_allocation,
    )
}
