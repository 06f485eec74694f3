"""What `portal help` prints."""

COMMANDS_BY_JOB = {
    "Start": {
        "demo": "Try the portal on a generated retail company.",
        "up": "Run all of the portal on this machine.",
        "serve": "Run the web server or the workers against your own servers.",
    },
    "Fill the catalog": {
        "source": "Add, change or remove a Google Cloud project or a folder of files.",
        "sync": "Read the sources now.",
        "import_entries": "Load a Dataplex export.",
        "import_dbt": "Load a dbt project.",
        "import_dataform": "Load a Dataform project.",
        "discover": "Show the tables in a folder, without storing anything.",
        "zone": "List a lake's zones, or change how they are read.",
    },
    "Keep owners and terms right": {
        "assign_owners": "Set owners from a spreadsheet, or undo that.",
        "import_glossary": "Add and change terms from a spreadsheet, or undo that.",
        "export_glossary": "Write a glossary as a spreadsheet.",
        "export": "Write curated metadata as YAML files.",
        "apply": "Apply such files, or show what they would change.",
    },
    "Check data": {
        "scan": "Run a file of quality rules on a table.",
        "profile": "Describe a table's columns, or suggest rules for them.",
        "classify": "Find the columns that look like personal data.",
        "scans": "List, run, cancel or remove saved scans.",
        "gate": "Run a saved scan, and stop a pipeline if it fails or a table is late.",
        "monitors": "Replay a history of loads, to see what the monitors would have found.",
    },
    "Follow lineage": {
        "trace": "Find which columns feed which in SQL files.",
        "impact": "Show what a change to a table, a column or a project of SQL reaches.",
        "lineage": "List or retire jobs, or load OpenLineage events.",
    },
    "Give access": {
        "user": "Add, change or list people, or print a sign-in link.",
        "changepassword": "Give a person a password.",
        "token": "Make, list or revoke API tokens.",
        "scope": "Limit who sees a source or a dataset.",
        "mcp": "Let an AI agent ask the portal questions.",
    },
    "Operate": {
        "doctor": "Check the servers and the sources.",
        "backup": "Save all that the portal holds.",
        "restore": "Replace all of it with a backup.",
        "migrate": "Upgrade the database.",
        "test": "Run the test suite, in a checkout.",
    },
}


def usage() -> str:
    lines = ["Usage: portal COMMAND [OPTION]..."]
    for job, commands in COMMANDS_BY_JOB.items():
        lines += ["", job, *(f"  {name:<17}{does}" for name, does in commands.items())]
    return "\n".join([*lines, "", "`portal COMMAND --help` lists a command's options."])
