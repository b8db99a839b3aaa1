from filmroom.cli import main

main(prog_name="filmroom")
