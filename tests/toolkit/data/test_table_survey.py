import numpy as np
import pytest

from nccr import InputError
from nccr.detector.preprocessing.options import Preprocessing
from nccr.toolkit.attacks.base import seeded
from nccr.toolkit.attacks.table_suite import aimed_at, held_out_table_suite, reported_suite
from nccr.toolkit.data.opening import open_classifier
from nccr.toolkit.data.splits import EVERY_ROW
from nccr.toolkit.data.table_domain import TableDomain
from nccr.toolkit.data.table_survey import survey_table
from nccr.toolkit.progress import silent
from tests.support.graphs import CPU
from tests.support.payments import NUMBERS, column_model, matrix_model, payments


def surveyed(model, frame, folder):
    (path := folder / "model.onnx").write_bytes(model)
    classifier, data = open_classifier(path, frame, Preprocessing(), EVERY_ROW, CPU)
    order = np.random.default_rng(0).permutation(len(data))
    return classifier, data, survey_table(classifier, data, order, silent)


def test_the_columns_and_the_classes_are_those_of_the_whole_table(tmp_path):
    frame = payments(2000)
    *_, survey = surveyed(matrix_model(), frame, tmp_path)
    assert survey.columns.spreads[:5] == pytest.approx(frame[NUMBERS].std(ddof=0), rel=1e-4)
    assert survey.columns.is_whole.tolist() == [False, False, True, False, False, True]
    assert survey.columns.is_category.tolist() == [False] * 5 + [True]
    assert survey.common_class == 0
    assert survey.classes_of(survey.rare_first()[:200]).mean() == 0.5


def test_a_category_that_the_model_refuses_is_named_by_its_row(tmp_path):
    frame = payments(500)
    frame.loc[321, "country"] = "nowhere"
    with pytest.raises(InputError, match=r"cannot run on row 321, .* category"):
        surveyed(column_model(), frame, tmp_path)


@pytest.mark.parametrize("model", [matrix_model, column_model])
def test_attacks_keep_their_size_whole_numbers_ranges_and_categories(model, tmp_path):
    classifier, data, survey = surveyed(model(), payments(600), tmp_path)
    table, rows = survey.columns, data.sample(survey.rows[survey.predicted == 1][:40])
    domain = TableDomain.over(table, rows.x.dtype.name)
    network = classifier.differentiable(domain)
    honest = domain.to_unit(data.sample(survey.rows[survey.predicted == 0]).x)
    attacks = [*reported_suite(domain.unit_sizes("", [1]), domain), *held_out_table_suite(honest)]
    for attack in aimed_at(0, attacks):
        with seeded(np.random.default_rng(0)):
            x = network.attack(attack.method, rows.x, np.ones(40, int), rows.others)
        assert (classifier.predict(rows.holding(x)) == 0).mean() > 0.3, attack.name
        assert np.array_equal(x, table.on_grid(x).astype(x.dtype))
        assert np.array_equal(x[:, table.is_category], rows.x[:, table.is_category])
        if attack.family == "PGD":
            assert (np.abs(x - rows.x) / table.spreads).max() < 1.001
        if attack.name.startswith("Edits to 1"):
            assert (x != rows.x).sum(axis=1).max() == 1
