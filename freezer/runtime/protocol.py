"""What freezer and a frozen app say to each other. A change that old bundles would misread raises VERSION.

With TRACE_DIR set, each Python process of the app writes two files there:

  <pid>.stacks   faulthandler's dumps: at a fatal signal, and at DUMP_SIGNAL. On Windows, at any exception whose
                 code says that it is an error, so the supervisor asks for a dump by raising one
  <pid>.imports  unbuffered lines: "+ name kind" when an import starts, "- name" when it ends, "! name" when
                 it raises, and "$" once the app's code has ended. Kind is "source", "extension" or "compiled".
                 A library that a module opens with ctypes is written as an import of "module:file", of kind LIBRARY.

`<stand-in> --freezer-trial PLAN [ARG ...]` runs a trial. PLAN is a JSON file:

  {"import": [names]}   import these in order and exit, in place of running the app. An import that raises
                        ends the trial with CANNOT_TELL
  {"entry": []}         after those imports, look the entry's function up, without calling it
  {"lazy": [names]}     run the app with ARGs; these modules are not executed until one of their attributes is used
  {"stub": [names]}     these modules are never executed, and each of their attributes is a function that does nothing
  {"bytecode": [names]} these compiled modules run from their bytecode

The keys can be combined.
"""

VERSION = 1
TRACE_DIR = "FREEZER_TRACE_DIR"
START_METHOD = "FREEZER_START_METHOD"
START_CHECK = "FREEZER_START_CHECK"  # the executable boots, checks its data and exits
UNPACK_DIR = "FREEZER_UNPACK_DIR"  # a one-file executable unpacks below it, in place of the user's cache
DUMP_SIGNAL = 63
LIBRARY = "library"
TRIAL_FLAG = "--freezer-trial"
CANNOT_TELL = 125
