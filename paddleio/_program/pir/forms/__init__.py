"""The operators whose JSON form differs from the IR's only in names and places. Reading and writing both follow it."""

from . import detection, layers, maths, statistics, tensors
from .form import Form

# By JSON name. Where several stand for one operator of the IR, the first that fits is written.
FORMS: dict[str, Form] = {
    form.name: form for family in (tensors, maths, layers, detection, statistics) for form in family.FORMS
}
