"""Galleries, their settings and their models."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from kcnrc.schemas.common import Input, Slug

DEFAULT_BUDGET = 0.001


class GallerySettings(Input):
    method: Literal["kcnrc", "cnrc_klfda"] = "kcnrc"
    false_accept_rate: float = Field(default=DEFAULT_BUDGET, ge=1e-9, le=0.1, description="Per attempt by a stranger.")
    cropped: bool = Field(default=False, description="Every image is already cut to one face.")
    store_crops: bool = Field(default=True, description="Without crops the features can never change.")
    learn: bool = Field(default=False, description="Store a few faces a person from clear matches. Off erases them.")
    erase_leavers_after_days: int | None = Field(
        default=None, ge=0, le=36_500, description="Erase the faces of whoever is suspended or expired for this long."
    )
    threshold: float | None = Field(default=None, gt=0, le=1, description="Overrides the budget.")
    max_atoms_per_person: int | None = Field(default=None, ge=1, le=10_000, description="Applied at each fit.")
    # Null takes the features' default. Shipped statistics exist for the defaults alone.
    kernel_width: float | None = Field(default=None, ge=0.1, le=1000)
    ridge: float | None = Field(default=None, ge=1e-6, le=1000)
    locality: float | None = Field(default=None, ge=0, le=1000)
    residual: Literal["plain", "scaled"] | None = None
    n_neighbors: int | None = Field(default=None, ge=8, le=512)
    pca_dimensions: int | None = Field(default=None, ge=8, le=2000)


class GalleryFields(GallerySettings):
    """Omitted fields stay as they are."""

    features: Slug | None = Field(default=None, examples=["sface"])


class NewGallery(GalleryFields):
    id: Slug = Field(examples=["head-office"])


class Gallery(GallerySettings):
    id: str
    features: str
    next_features: str | None = Field(description="While the faces are being embedded again.")
    switch_error: str | None
    created_at: datetime


class ThresholdBasis(BaseModel):
    source: Literal["shipped", "shipped_and_gallery", "gallery", "manual", "none"]
    summary: str
    shipped_sets: list[str] = []
    held_out_people: int = 0
    stranger_samples: int = 0
    door_people: int = Field(default=0, description="Those recognised at this door, or in look-ups, that it rests on.")
    dropped_people: int = Field(default=0, description="Left out for scoring like one person under two ids.")
    extrapolated: list[str] = Field(default=[], description="Where the figure goes beyond what was measured.")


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
    suspected_duplicates: list[list[str]] = Field(default=[], description="Pairs of ids that seem to be one person.")
    fitted_at: datetime | None
    changes_since_fit: int
    erasure_pending: bool
    fit_error: str | None
    notice: str | None


class BudgetForecast(BaseModel):
    threshold: float | None = Field(description="For look-ups. Null if none can be justified, so that nobody matches.")
    doors: dict[str, float | None] = Field(description="The threshold of each door of the gallery.")
    threshold_basis: ThresholdBasis


class StrangerSamples(BaseModel):
    added: int
    total: int


class ClosePair(BaseModel):
    person_ids: list[str]
    cosine: float = Field(description="Between their two closest faces.")


class ClosestPairs(BaseModel):
    items: list[ClosePair]
    faces_checked: int = Field(description="The newest faces, each compared with the whole gallery.")


class ScoreHistograms(BaseModel):
    edges: list[float]
    genuine: list[int] = Field(description="One face of each person with several, against their others.")
    genuine_scores: list[float] = Field(description="The scores that `genuine` counts, lowest first.")
    strangers: list[int] = Field(description="Enrolled people, held out and scored as strangers; from five people on.")
