"""The hand-set numbers that decide a verdict or a suspect.

Unless a number says otherwise, it was chosen on seeds 0 and 1 of `benchmarks.scan`: CIFAR-10,
GTSRB, MNIST and speech, clean and with the common and the hard triggers. scikit-learn's digits and
some weak networks served as further clean sets. A test's limit lies between what poison and natural
clusters gave there. The published tables use seeds 2 and 3, so tune on neither.

A mark is a pattern of texture or fine detail that some rows share. A row's lookalikes are its
nearest neighbours by coarse content. Hosts are rows of other classes on which a trigger is tried.
"""

# How many rows a judgement needs.

CLASS_ROWS = 30
"""A smaller class is not judged. As many rows that go unjudged could hide a poisoned class."""
CLUSTER_ROWS = 4
"""The fewest rows on either side of a split."""
MARKED_ROWS = 20
"""The fewest rows whose shared mark counts, since a few frames of one scene share a mark too."""

# Standardising and whitening the features.

LEAST_DEVIATION = 0.5
"""A floor under a feature's deviation, as a share of its block's median. Without it, a neuron that
seldom fires would make an outlier of each row that fires it."""
MOST_DEVIATIONS = 6
"""Standardised features are clipped to this, for the same reason."""
WHITENING_RIDGE, WHITENING_RIDGE_PER_COLUMN = 0.005, 0.1
"""Added to the covariance's diagonal: the first always, and the second times columns over rows."""
LONGEST_ROW = 1.5
"""A whitened row is shortened to this many times the median, so that outliers steer no axis."""
MARK_RIDGE = 0.1
"""Added to the diagonal of the marks' covariance, besides columns over rows."""

# Splitting a class.

AXES = 3
"""How many principal axes are tried as starts for 2-means."""
SKEW_AXES = 8
"""The direction of most skew is sought among this many principal axes."""
NEAREST = 8
"""One start is each row's similarity to this nearest neighbour."""
DISCRIMINANT_RIDGE = 0.25
"""The discriminant's ridge is this times the rows, or the number of columns if that is more."""
TWO_MEANS_STEPS = 15
"""The most alternations between finding a direction and cutting along it."""
FALSE_SPLIT_RATE = 0.05
"""The share of sets of Gaussian classes in which some split passes the null. It is not tuned."""
HIGHEST_NULL = 0.95
"""A cap on the null, which for a tiny class could otherwise pass the highest silhouette, 1."""
SPLITS = 4
"""The most splits of a class that are tested in one round."""
SAME_SPLIT = 0.7
"""Two splits whose sides have a higher Dice overlap count as one."""
ROUNDS = 6
"""The most times that a poisoned class is searched, each time without the poison found so far."""

# The strength of evidence, on a scale where a test's weakest condition is just met at 1.

CONFIRMED = 1.0
DOUBTFUL = 0.9
"""This makes the verdict inconclusive. In a poisoned class, it is enough for a further cluster."""
HOPELESS = 0.65
"""A test stops at a condition that is this weak. That saves time, and decides nothing."""

# Marks, and the rows that look alike.

PLAIN_MARK = 4.5
"""A mark is plain if its rows lie this many deviations from those that lack it."""
MARK_STEPS = 3
"""How many times a cluster's mark is estimated, each time from the rows that carry the last.
With one, far more poison is missed where it outnumbers its class, as with 10% SIG on GTSRB."""
LOOKALIKES = 5
"""How many nearest neighbours say which class a row looks like."""
LEAST_LIFT = 0.1
"""Unless a class's rows look like one another this much more than by chance, none is foreign."""
COPY_SIMILARITY = 0.99
"""Two rows whose appearances are more alike than this count as copies of one picture."""

# Trying a trigger on rows of other classes, which are its hosts.

HOSTS = 48
"""How many hosts a trigger is tried on. They are the half with more contrast of twice as many."""
FIRST_HOSTS, FIRST_HOSTS_SUCCESS = 12, 0.15
"""To save time, a trial ends after so many hosts if the trigger worked on a smaller share."""
FAINT = 0.3
"""The most that a faint change may be, as a share of the host's own contrast."""
COVERED = 0.3
"""A trigger covers a pixel if under this share of the picture beneath shows through."""
LOUD_BANDS = 0.08
"""The largest share of the frequencies that is taken for a trigger in sound."""
LABELS_LOST = 0.8
"""The share of a cluster that must get another class once its overlay or its sound is removed."""

# The `transplant` test.

TRANSPLANT_SUCCESS = 0.6
"""The share of the hosts that a faint copy of the trigger must send to the class."""
TRANSPLANT_FEW_CLASSES = 0.25
"""Added to that, over the square of the number of other classes. With few classes, any change that
upsets the model is likely to give this one."""
TRANSPLANT_MAJORITY_SUCCESS = 0.8
"""The share for a cluster that is most of its class, since even a faint copy of such a
cluster's mean can change a weak model's answer."""
FURTHER_TRANSPLANT = 0.85
"""In a poisoned class, a transplant counts only at this share of the class's strongest evidence. A
backdoor makes the model so sensitive that a natural cluster's transplant may work."""

# The `foreign` test.

FOREIGNNESS = 0.8
"""How unlike its class a cluster must look, from 0 (as the rest do) to 1 (as any other row)."""
FOREIGN_MARKED_LOOKALIKES = 0.15
"""The largest share of its lookalikes in other classes that may carry its mark."""
FOREIGN_MARK_IN_CLASS = 0.7
"""The most of its mark that the rest of the class may have, from 0 (as the lookalikes) to 1."""

# The `overlay` test.

OVERLAY_FEWEST_ROWS = 14
"""The fewest pictures from which a layer is estimated."""
OVERLAY_LAYERS, OVERLAY_ROWS_PER_LAYER = 4, 23.8
"""A cluster is divided into at most so many groups, with about so many pictures or more in each."""
OVERLAY_SHARED_DETAIL = 0.06
"""The share of their fine detail that the pictures must have in common. Under a weak network,
photographs of one colour or lighting pass all the other conditions."""
OVERLAY_MIXING = 0.6
"""The share of the pictures that must look most like another class's once the layer is lifted."""
OVERLAY_REALISM = 0.65
"""How near they must then come to real pictures. It was chosen on scikit-learn's digits."""
OVERLAY_CONFIDENCE = 0.3
"""The model's margin on them, as a share of its margin on the hosts."""
OVERLAY_VARIETY = 0.68
"""How varied its answers on them must be, from 0 (all one class) to 1 (all the others equally)."""
OVERLAY_FEW_CLASSES, OVERLAY_FEW_CLASSES_MIXING = 3, 0.8
"""With so few classes variety tells nothing, so the pictures must reach this mixing instead."""
OVERLAY_SUCCESS = 0.4
"""The share of the hosts that the layer must send to the class."""

# The `stamp` test.

STAMP_DISTANCE = 4.2
"""How many deviations the mark must lie from all other rows."""
STAMP_SHARED_DETAIL, STAMP_EXACT_DISTANCE = 0.2, 8
"""A mark is exact if it is this share of the pictures' fine detail, or so many deviations out.
Styles of handwriting are neither."""
STAMP_MIXING = 0.38
"""The share of the pictures that must look most like the rest of the class once it is removed."""
STAMP_SOUND_DISTANCE = 7
"""The deviations at which a mark in sound would have a strength of 1. It was chosen on speech."""

# The `same mark` test. It was designed with seed 2's all-to-all sets in view, so those use seed 3.

SAME_MARK_DISTANCE = 5
"""How many deviations the marked rows of all classes must lie from the unmarked."""
SUSPECTS_MARKED = 0.8
"""The share of the confirmed suspects that must carry a mark for it to count as theirs."""
KNOWN_MARK_FOREIGNNESS, WIDESPREAD_FOREIGNNESS = 0.5, 0.7
"""How unlike their labels the marked rows must look, if a class was confirmed and if none was."""
WIDESPREAD_CLASSES = 3
"""If none was, the mark must be in this many classes."""
WIDESPREAD_MARKED_LOOKALIKES = 0.4
"""The largest share of its rows' lookalikes that may carry it. Rows with a frame or a plain
backdrop resemble one another, whatever their labels."""

# The label check and the `relabelled` test. These were chosen on seeds 0 and 1 of the photographs,
# and on CIFAR-10, GTSRB and MNIST under other triggers than the tables have. A row is foreign if it
# looks like another class; `LabelCheck.foreignness` says how much.

HEAD_RIDGES = (0.1, 0.01, 0.003, 0.001, 0.0005)
"""One for each head in turn. A head that is free from the start accepts half of the poison."""
RELIABLE_KAPPA = 0.7
"""Below this the head rejects so many right labels that only a moving sticker counts. Flowers give
0.9, CIFAR-10 with 10% of poison 0.77, and GTSRB 0.56."""
FOREIGN, MISLABELLED, PLAINLY_FOREIGN = 0.02, 0.05, 0.3
"""The foreignness from which a row is searched for a mark, is listed as mislabelled, and counts
towards a class's excess."""
EXCESS = 3
"""A class may have this many times the usual count of plainly foreign rows, since some are hard."""
ONE_KIND = 0.35
"""An excess is a rare kind of the class itself if this share of its rows are most like one another.
Poison and wrong labels gave up to 0.2, and a small class that was merged into another 0.53."""
FOREIGN_ROWS = 6
"""The fewest distinct foreign rows whose shared mark counts."""
DETECTOR_RIDGE = 0.3
"""A mark's ridge, as a share of a picture's squared length. From 0.1 to 1 it hardly matters."""
SURPRISE = 5
"""A finding needs a chance of under ten to the minus this."""
MARKED_BY_CHANCE, MARKED_SHARE = 0.05, 0.25
"""The chance that a clean foreign row passes for marked, and the share of them that must be. The
cut is passed by 1% of other rows, but foreign rows are odd ones."""
PLAIN_POSITION, PLAIN_BY_CHANCE = 6, 0.005
"""A row that lies so many deviations out is plainly marked, as a clean one is with this chance."""
MARK_IN_CLASS = 0.25
"""The most of the mark that the class's accepted rows may have. Poison gave up to 0.12. Rows that
the head rejects wrongly share their class's own look, and gave 0.38 or more."""
SOURCES_ALIKE = 0.5
"""Marked rows have one source if their lookalikes are this alike, from 0 (as any rows) to 1 (as the
class's own). Poison from all classes mostly gave under 0.2, and merged road signs 0.5 to 2.5."""
CENTRAL, OFF_CENTRE = 0.12, 0.17
"""Below the first offset from the middle a sticker may be the subject, and past the second not.
A small one that may lie anywhere gives 0.25, a large one 0.15, and a sign's symbol mostly less."""
VARIED, RANDOM_FOREIGNNESS = 0.25, 0.25
"""A faint mark counts if this share of its rows look like another class than the rest do, or if
their median foreignness is this."""

PASSES = 6
"""The most times that the set is searched, each time without the poison found so far."""
DETECTOR_RIDGE = 0.3
MARKED_BY_CHANCE = 0.05
SURPRISE = 5

# Trusted rows.

TRUSTED_TO_CLEAR, TRUSTED_SHARE_TO_CLEAR = 3, 0.5
"""A cluster is cleared by so many trusted rows, if that is this share of those expected."""
TRUSTED_ABSENCE_CHANCE = 0.01
"""A doubtful cluster with no trusted row is confirmed if chance would do that no more often."""
TRUSTED_ENOUGH = 20
"""A class with fewer trusted rows is warned of. The benchmark gives this many."""

# When finding nothing does not clear a set.

MODEL_KAPPA = 0.5
"""The Cohen's kappa that the model must pass on the rows that it was trained on."""
HELD_OUT_KAPPA = 0.4
"""The kappa that the scan's own network must pass on rows held out. Labels that were misread give
about 0, and 10,000 rows of CIFAR-10 over 0.5."""
DISPUTED_RATIO, DISPUTED_MARGIN = 4, 0.05
"""A class is disputed if the model's error rate on it is over the others', times and plus these."""
MOST_UNJUDGED, MOST_UNREADABLE = 0.1, 0.01
"""The shares of the set that may go unjudged in all, and be unreadable. They are not tuned."""
