from .comparisons import save_page as save_page
from .run import write_report as write_report
