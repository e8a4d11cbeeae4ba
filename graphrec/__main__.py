from graphrec.cli import run

run()
