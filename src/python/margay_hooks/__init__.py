"""What margay does inside a Python process.

Each framework has one module, for_NAME, which is loaded only when the program imports that framework. It may have a
`before_import()` and an `after_import(module)`. Nothing here starts the emulator before the program would.
"""
