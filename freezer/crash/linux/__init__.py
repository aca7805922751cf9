"""The ptrace supervisor, and the reading of what it captured."""
