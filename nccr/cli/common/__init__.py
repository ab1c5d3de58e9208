"""What the commands share: their options, their printing and their exit statuses."""
