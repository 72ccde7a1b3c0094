from fedbridge.cli import main

main()
