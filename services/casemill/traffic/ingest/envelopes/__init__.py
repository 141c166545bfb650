"""Other tools' exports and tables of spans, each turned into spans in a convention, or into feedback."""
