"""Tenants that the settings name as organisations, whose earlier rows hold a hash."""

from casemill.platform.stage import Context


def organisations(context: Context) -> dict[str, str]:
    """Each name, by the hash that stood for it before it was named."""
    return {context.key.pseudonym(name): name for name in context.settings.privacy.organisations}
