# The Brownings' letters, downloaded on first use.
_target_: receipts_exp.conversation.gallery.Gallery
giver: null # Robert
recipient: null # Elizabeth
url: https://www.gutenberg.org/cache/epub/{id}/pg{id}.txt
