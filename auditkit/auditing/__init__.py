"""audit(): settings, stages, the judge and the verdict."""
