"""Folders and arrays of images, as tables with the roles that they imply."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from auditkit.data.images.folders import folder_table, is_image_folder, subfolders
from auditkit.data.roles import Roles
from auditkit.errors import InputError, listing
from auditkit.evaluation.design import rows_by_side

_OF_IMAGES = ("object_mask", "artefact_mask", "embedding")


def with_image_roles(data: Any, roles: Roles) -> Roles:
    """The roles, with names for the columns that a folder or an array of images becomes."""
    if _is_image_array(data):
        return replace(roles, image=roles.image or "image")
    if not is_image_folder(data):
        if not roles.image and (unused := [role for role in _OF_IMAGES if getattr(roles, role)]):
            raise InputError(f"{unused[0]}= describes images. Pass their column as image=.")
        return roles
    split = roles.split or ("split" if _has_sides(Path(data)) else None)
    return replace(roles, image=roles.image or "image", target=roles.target or "label", split=split)


def as_table(source: Any, roles: Roles) -> tuple[Any, list[str]]:
    """A table for a folder or an array of images, and notes. Other sources stay as they are."""
    if roles.image and _is_image_array(source):
        images, y = source
        return (pd.DataFrame({roles.image: pd.Series(list(images), dtype=object)}), y), []
    if roles.image and roles.target and is_image_folder(source):
        return folder_table(Path(source), roles.image, roles.target, roles.split)
    return source, []


def _is_image_array(source: Any) -> bool:
    if not (isinstance(source, tuple) and len(source) == 2):
        return False
    images = source[0]
    if isinstance(images, list):
        return bool(images) and getattr(images[0], "ndim", 0) in (2, 3)
    return getattr(images, "ndim", 0) in (3, 4)


def _has_sides(folder: Path) -> bool:
    inside = subfolders(folder)
    names = [path.name for path in inside]
    try:
        rows_by_side(pd.Series(names))
    except InputError:
        if any(path.name.casefold().startswith("train") and subfolders(path) for path in inside):
            raise InputError(
                f"{folder} holds {listing(names)}, which are neither classes nor just a train and "
                "a test folder. Pass the folder to score, with train= for the one to train on."
            ) from None
        return False
    return True
