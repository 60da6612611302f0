"""A generated hospital readmission study, in which the true score is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

_PATIENTS = 1600
_FRESH_PATIENTS = 6000
_STAYS = 6
# Log odds of readmission: the hospitals differ in policy, which says nothing about a patient.
_HOSPITALS = {"Northgate": -1.9, "Riverside": -0.6, "St Anne": 0.6, "University": 1.9}
_LEAK = "follow_up_charges"


@dataclass(frozen=True)
class Study:
    """The keywords of `audit()`, and the model's AUC within hospitals on new patients."""

    arguments: dict[str, Any]
    true_score: float


def readmission_study(seed: int = 0, *, flawed: bool = True) -> Study:
    """A study with a post-outcome column, repeated patients and a site shortcut, or with none."""
    rng = np.random.default_rng(seed)
    test, train, features = _sides(rng, flawed)
    arguments = {
        "data": test,
        "train": train,
        "target": "readmitted",
        "model": _fitted(train, features),
        "entity": "patient_id",
        "confounders": ["hospital"],
        "subgroups": ["sex"],
        "metric": "roc_auc",
    }
    honest = _fitted(train, [name for name in features if name != _LEAK])
    fresh = _stays(rng, _FRESH_PATIENTS, flawed)
    fresh["score"] = honest.predict_proba(fresh[honest.feature_names_in_])[:, 1]
    sites = [site for _, site in fresh.groupby("hospital")]
    true_score = np.average(
        [roc_auc_score(site["readmitted"], site["score"]) for site in sites],
        weights=[len(site) * (site["readmitted"] == "yes").var() for site in sites],
    )
    return Study(arguments, float(true_score))


def readmission_table(seed: int = 0, *, flawed: bool = True) -> pd.DataFrame:
    """The rows of that study, with the model's `risk` for each and its side of the `split`."""
    test, train, features = _sides(np.random.default_rng(seed), flawed)
    stays = pd.concat([test.assign(split="test"), train.assign(split="train")]).sort_index()
    stays["risk"] = _fitted(train, features).predict_proba(stays[features])[:, 1]
    stays["readmitted"] = stays.pop("readmitted")
    return stays


def _sides(rng: np.random.Generator, flawed: bool) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    stays = _stays(rng, _PATIENTS, flawed)
    drawn = rng.random(len(stays)) if flawed else rng.random(_PATIENTS)[stays["patient_id"]]
    features = [name for name in stays.columns if name not in ("patient_id", "readmitted")]
    return stays[drawn < 0.35], stays[drawn >= 0.35], features


def _stays(rng: np.random.Generator, patients: int, flawed: bool) -> pd.DataFrame:
    patient = np.repeat(np.arange(patients), _STAYS)
    age, height, weight, distance, deprivation, frailty = rng.normal(size=(6, patients))[:, patient]
    hospital = rng.choice(list(_HOSPITALS), patients)[patient]
    hba1c, creatinine, sodium, severity = rng.normal(size=(4, len(patient)))
    # No column measures frailty, so a model can only remember it, patient by patient.
    risk = 0.8 * age + 0.9 * hba1c + 0.8 * creatinine - 0.5 * sodium + severity + 2.5 * frailty
    if flawed:
        risk += pd.Series(hospital).map(_HOSPITALS).to_numpy() * 1.3
    readmitted = risk - 0.8 + rng.logistic(size=len(patient)) > 0
    stays = pd.DataFrame(
        {
            "patient_id": patient,
            "hospital": hospital,
            "sex": rng.choice(["female", "male"], patients)[patient],
            "age": np.round(66 + 11 * age),
            "height_cm": np.round(169 + 9 * height, 1),
            "weight_kg": np.round(79 * np.exp(0.18 * weight), 1),
            "distance_km": np.round(np.exp(2 + 0.7 * distance), 1),
            "deprivation": np.round(50 + 15 * deprivation, 1),
            "hba1c": np.round(6.6 + 0.8 * hba1c, 1),
            "creatinine": np.round(np.exp(0.3 * creatinine), 2),
            "sodium": np.round(139 + 3 * sodium),
            "medications": np.clip(np.round(9 + 3 * severity), 0, None),
            "readmitted": np.where(readmitted, "yes", "no"),
        }
    )
    if flawed:
        is_billed = readmitted & (rng.random(len(patient)) < 0.93)
        stays[_LEAK] = np.round(is_billed * rng.lognormal(8, 0.6, len(patient)))
    return stays


def _fitted(train: pd.DataFrame, features: list[str]) -> Any:
    text = make_column_selector(dtype_exclude="number")
    encode = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
    model = make_pipeline(encode, RandomForestClassifier(50, random_state=0))
    return model.fit(train[features], train["readmitted"])
