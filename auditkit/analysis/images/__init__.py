"""Measurements on images: copies, partial views, artefacts and occlusion."""
