"""For SREs: traffic comes in, is redacted and assembled, and is watched for drift."""
