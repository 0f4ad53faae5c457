from .run import write_report as write_report
