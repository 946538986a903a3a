from eyeline_app.cli.main import main

main()
