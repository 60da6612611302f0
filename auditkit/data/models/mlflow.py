"""Open a local MLflow model."""

from pathlib import Path
from typing import Any

from auditkit.extras import require

# Flavours that keep the model in one file, and the key that names it.
_FILE_KEYS = {
    "xgboost": "data",
    "lightgbm": "data",
    "catboost": "data",
    "onnx": "data",
    "sklearn": "pickled_model",
}


def model_file(folder: Path) -> Path | None:
    """The file that is the whole model, if there is one and it brings no code of its own."""
    flavors = _flavors(folder)
    for name, key in _FILE_KEYS.items():
        flavor = flavors.get(name, {})
        if flavor.get(key) and not flavor.get("code"):
            return folder / str(flavor[key])
    return None


def load_with_code(folder: Path) -> Any:
    """Let MLflow load it: as an estimator where it is one, for its scores and for refits."""
    flavors = _flavors(folder)
    flavor = next((name for name in ("sklearn", "lightgbm") if name in flavors), "pyfunc")
    return require(f"mlflow.{flavor}").load_model(str(folder.resolve()))


class PythonFunction:
    """MLflow's generic model, given its columns with the types that its signature enforces."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._dtypes: dict[str, Any] = {}
        signature = model.metadata.get_input_schema()
        if signature is not None and signature.has_input_names() and not signature.is_tensor_spec():
            self.feature_names_in_ = [str(name) for name in signature.input_names()]
            self._dtypes = dict(zip(self.feature_names_in_, signature.pandas_types(), strict=True))

    def predict(self, inputs: Any) -> Any:
        for name, dtype in self._dtypes.items():
            column = inputs[name]
            if dtype.kind in "OU":
                inputs[name] = column.astype(str).astype(object).where(column.notna(), None)
            elif dtype.kind == "f" or (dtype.kind == "i" and (column % 1 == 0).all()):
                inputs[name] = column.astype(dtype)
        return self._model.predict(inputs)


def _flavors(folder: Path) -> dict[str, Any]:
    return dict(require("mlflow.models").Model.load(str(folder.resolve())).flavors)
