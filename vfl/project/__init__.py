"""The one front door. The pages and the command line call only this."""

from vfl.project.archive import Archiving
from vfl.project.data import DataStep
from vfl.project.features import FeaturesStep
from vfl.project.inference import InferenceStep
from vfl.project.ledger import LedgerStep
from vfl.project.pca import PcaStep
from vfl.project.privacy import PrivacyStep
from vfl.project.report import Reporting
from vfl.project.sampling import SamplingStep
from vfl.project.training import TrainingStep


class Project(
    Reporting,
    PrivacyStep,
    DataStep,
    FeaturesStep,
    PcaStep,
    SamplingStep,
    TrainingStep,
    LedgerStep,
    InferenceStep,
    Archiving,
):
    """A project folder, with a method for each step. Each step's methods are in the file named after it."""
