"""What any command needs: safe writing, typed-in values, and work on several cores."""
