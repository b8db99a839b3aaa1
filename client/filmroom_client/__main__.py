from filmroom_client.cli import main

main(prog_name="filmroom-client")
