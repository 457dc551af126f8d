"""A returned DataFrame carries what it is, under one key, and keeps it in a file."""

import json

import numpy as np
import pandas as pd
import pytest
from every_verb import clean, fit, model, sets

import unplait
from unplait.errors import InputError

LOGS, SHEET = clean().logs, clean().sheet[["group"]]
LOTS = SHEET.assign(lot=np.repeat([1, 2, 1, 2], [12, 4, 4, 12]))
FRAMES = {
    "expression": lambda: unplait.read_expression(LOGS * np.log(2), scale="ln"),
    "corrected": lambda: unplait.prepare_expression(LOGS, LOTS, combat=True, batch="lot"),
    "activities": lambda: unplait.project(model(), LOGS, SHEET, reference="group=control").activities,
    "activities by batch": lambda: unplait.project(model(), LOGS, LOTS, batch="lot").activities,
    "transformed": lambda: model().transform(LOGS),
    "scores": lambda: unplait.score_gene_sets(LOGS, sets()),
    "fractions": lambda: unplait.deconvolve(LOGS).fractions,
    "removed": lambda: unplait.remove_lvs(model(), LOGS, 1),
}


def through(frame, path):
    getattr(frame, f"to_{path.suffix[1:]}")(path)
    return getattr(pd, f"read_{path.suffix[1:]}")(path)


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_is_compared_alike_after_a_file(kind, tmp_path):
    frame = FRAMES[kind]()
    assert list(frame.attrs) == ["unplait"]
    json.dumps(frame.attrs)
    truth = unplait.compare(frame, SHEET, "~ group")
    assert truth.batches == (("lot",) if kind in ("corrected", "activities by batch") else ())
    copies = [through(frame, tmp_path / f"frame.{suffix}") for suffix in ("parquet", "pickle")]
    for copy in (*copies, tmp_path / "frame.parquet"):
        ours = unplait.compare(copy, SHEET, "~ group")
        assert (ours.method, ours.batches) == (truth.method, truth.batches)
        pd.testing.assert_frame_equal(ours.table, truth.table, atol=1e-4)


def test_residuals_that_lost_their_fit_are_refused_and_not_tested_as_raw(tmp_path):
    scores = unplait.residual_profiles(LOGS, SHEET, fractions=clean().fractions).z_scores
    for copy in (through(scores, tmp_path / "z.parquet"), through(scores, tmp_path / "z.pickle"), scores * 2):
        with pytest.raises(InputError, match="residuals"):
            unplait.compare(copy, SHEET, "~ group")


def test_arithmetic_does_not_leave_a_stale_scale():
    ours, truth = (
        unplait.compare(2**logs, SHEET, "~ group").table for logs in (unplait.read_expression(LOGS), LOGS)
    )
    pd.testing.assert_frame_equal(ours, truth, atol=1e-4)


def test_natural_logs_turned_to_base_two_by_hand_are_not_converted_again():
    logs = unplait.read_expression(LOGS * np.log(2), scale="ln") / np.log(2)
    ours, truth = (unplait.compare(each, SHEET, "~ group").table["effect"] for each in (logs, LOGS))
    np.testing.assert_allclose(ours, truth, atol=1e-3)


def test_frames_of_different_kinds_can_be_joined():
    both = pd.concat([FRAMES["scores"](), FRAMES["activities"]()], axis=1)
    assert set(unplait.compare(both, SHEET, "~ group").table["feature"]) == set(both.columns)


def test_lvs_of_two_models_are_not_pooled():
    first, second = (unplait.project(each, LOGS).activities for each in (model(), fit(LOGS)))
    with pytest.raises(InputError, match="different models"):
        unplait.meta_analyse([unplait.compare(each, SHEET, "~ group") for each in (first, second)])
