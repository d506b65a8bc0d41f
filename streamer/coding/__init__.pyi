from .estimators import RCC as RCC
from .estimators import RLLC as RLLC
from .estimators import RSC as RSC
from .estimators import RVLAD as RVLAD
from .estimators import RBoW as RBoW
