from kcnrc.cli.main import app

app(prog_name="kcnrc")
