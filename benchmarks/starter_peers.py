"""One peer on one table, for starter.py. It leaves its predictions in found.npz."""

import sys

import numpy as np
import pandas as pd


def learner(tool, has_classes, words, seed, threads):
    if tool == "catboost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostClassifier if has_classes else CatBoostRegressor
        quiet = {"verbose": False, "allow_writing_files": False}
        return kind(cat_features=words, random_seed=seed, thread_count=threads, **quiet)
    if tool == "lightgbm":
        from lightgbm import LGBMClassifier, LGBMRegressor

        kind = LGBMClassifier if has_classes else LGBMRegressor
        return kind(random_state=seed, n_jobs=threads)
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    kind = RealMLP_TD_Classifier if has_classes else RealMLP_TD_Regressor
    return kind(random_state=seed, n_threads=threads, device="cpu")


def main(tool, train, test, target, task, seed, threads):
    x, new = (
        pd.read_csv(f, keep_default_na=False, na_values="") for f in (train, test)
    )
    y, new = x.pop(target), new.drop(columns=target)
    words = list(x.select_dtypes(exclude="number"))
    for name in words:
        x[name], new[name] = (
            each[name].fillna("").astype(str).astype("category") for each in (x, new)
        )
    if tool == "realmlp":  # It takes no blank among numbers.
        medians = x.median(numeric_only=True)
        x, new = x.fillna(medians), new.fillna(medians)
    has_classes = task == "classification"
    model = learner(tool, has_classes, words, int(seed), int(threads))
    model.fit(x, y.to_numpy())
    if has_classes:
        classes = np.array(model.classes_, str)
        np.savez("found.npz", found=model.predict_proba(new), classes=classes)
    else:
        np.savez("found.npz", found=model.predict(new), classes=[])


if __name__ == "__main__":
    main(*sys.argv[1:])
