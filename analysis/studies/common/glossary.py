"""One line on each measure, for the foot of a study's page."""

from collections.abc import Collection

_MEANINGS = {
    "NC": "Neuron coverage: the share of neurons ever above the threshold, within their layer.",
    "KMNC": "The share of sections of the neurons' training ranges that were hit.",
    "NBC": "The share of training ranges' ends that were passed, above or below.",
    "SNAC": "The share of neurons that passed the top of their training range.",
    "TKNC": "The share of neurons that were ever among the strongest of their layer.",
    "TKNP": "The number of distinct patterns of strongest neurons.",
    "LSA": "Mean surprise by likelihood: how rare a row is among its class's training rows.",
    "DSA": "Mean surprise by distance: how near a row is to the edge of its class.",
    "LSC": "The share of LSA buckets that were hit.",
    "DSC": "The share of DSA buckets that were hit.",
    "ER": "Empirical robustness: the share of rows that are right both clean and attacked.",
    "NCCR": "How far all neurons move under noise, in L2. Lower is meant to be more robust.",
    "relative NCCR": "NCCR as a share of each layer's activity, so that their units cancel.",
    "CLEVER": "An estimate of the least change that alters the answer. It is no guarantee.",
    "log10 Lipschitz": "A proven, loose bound on how fast the logits can change, in L-infinity.",
    "MR": "The share of rightly classified rows that the attack turned wrong.",
    "ACAC": "The model's mean confidence in the wrong class, on successful attacks.",
    "ACTC": "Its mean confidence in the true class, on successful attacks.",
    "ALD": "The size of the change, as a share of the size of the row.",
    "ASS": "The structural similarity of attacked and clean pictures; 1 is identical.",
    "PSD": "How visible the change is: it counts for more in flat regions.",
    "NTE": "The wrong class's lead over the runner-up, in probability.",
    "RGB": "The share of successful attacks that survive a Gaussian blur.",
    "RIC": "The share that survive JPEG compression.",
    "CC": "Seconds for each attacked row. It alone differs from run to run.",
    "CAV": "The change in accuracy: CRR less CSR.",
    "CRR": "The share of rows that were wrong, and are now right.",
    "CSR": "The share of rows that were right, and are now wrong.",
    "CCV": "The mean change of confidence, on rows that both models get right.",
    "COS": "The mean Jensen-Shannon divergence of the two answers, on those rows.",
    "faults": "Distinct pairs of a seed and a wrong class.",
    "seeds broken": "The share of seeds with a fault.",
    "tests": "Inputs that the model was run on.",
    "passes": "Forward and backward passes spent, for each seed.",
    "distance": "How far the median fault lies from its seed, as a share of the data's range.",
    "ZOL": "Zero-order loss: the mean cross-entropy of the tests that were added.",
    "FOL": "First-order loss: how much more loss a step within the radius could give them.",
    "old attacks": "Accuracy on attacks made for the original model. It flatters a retrained one.",
}


def meanings(measures: Collection[str]) -> dict[str, str]:
    words = {part for name in measures for part in (name, *name.split())}
    return {name: text for name, text in _MEANINGS.items() if name in words}
