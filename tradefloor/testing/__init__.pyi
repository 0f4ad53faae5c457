from .blueprint import Blueprint as Blueprint
from .contract import CHECKS as CHECKS
from .contract import check_adapter as check_adapter
from .provider import Call as Call
from .provider import Provider as Provider
from .provider import Turn as Turn
