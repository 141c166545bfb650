"""Tenants that the settings name as organisations, whose earlier rows hold a hash."""

from casemill.platform.stage import Context


def organisations(context: Context) -> dict[str, str]:
    """Each name, by the hash that stood for it before it was named. People know their own tenants' names."""
    names = (*context.settings.privacy.organisations, *context.tenants)
    return {context.key.pseudonym(name): name for name in names}
