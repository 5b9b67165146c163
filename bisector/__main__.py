from bisector.cli.app import main

main()
