from ptoas.cli import run

run()
