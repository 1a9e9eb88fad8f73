"""Galleries, their settings and their models."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from kcnrc.schemas.common import Input, Slug


class GallerySettings(Input):
    method: Literal["kcnrc"] = "kcnrc"
    false_accept_rate: float = Field(default=0.001, ge=1e-9, le=0.1, description="Per attempt by a stranger.")
    cropped: bool = Field(default=False, description="Every image is already cut to one face.")
    store_crops: bool = Field(default=True, description="Without crops the features can never change.")
    threshold: float | None = Field(default=None, gt=0, le=1, description="Overrides the budget.")


class GalleryFields(GallerySettings):
    """Omitted fields stay as they are."""

    features: Slug | None = Field(default=None, examples=["sface"])


class NewGallery(GalleryFields):
    id: Slug = Field(examples=["head-office"])


class Gallery(GallerySettings):
    id: str
    features: str
    created_at: datetime


class ThresholdBasis(BaseModel):
    source: Literal["shipped", "shipped_and_gallery", "gallery", "manual", "none"]
    summary: str
    shipped_sets: list[str]
    held_out_people: int
    extrapolated: list[str] = Field(description="Where the figure goes beyond what was measured.")


class ModelInfo(BaseModel):
    gallery: str
    version: int
    features: str
    pipeline: str
    method: str
    people: int
    faces: int
    threshold: float | None
    verify_threshold: float | None
    false_accept_rate: float
    threshold_basis: ThresholdBasis
    fitted_at: datetime | None
    changes_since_fit: int
    erasure_pending: bool
    fit_error: str | None
    notice: str | None
