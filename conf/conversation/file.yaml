# Your own chat, from the file that your app exports. See docs/chats.md.
_target_: receipts_exp.conversation.chat_file.ChatFile

# The export: a file, a folder or a zip. Required.
path: null

# Two Senders, named as in the export. In a chat of two, the first to write gives unless you say
# otherwise. A group chat needs both.
giver: null
recipient: null

# dmy, mdy or ymd. Needed only when the file's dates can be read in more than one way.
date_order: null

# The name of one chat. Needed only when the export holds several.
chat: null

# Such as cp1250. Needed only when a file that is not Unicode is read with the wrong letters, or refused.
encoding: null

# What Poems call the Senders, as "Me=Ada; +12025550147=Ben". Senders who get one name become one.
names: null

# Messages to leave out: a pattern for the whole text, or a list, as ["Call time *", "[Poll] *"].
skip: null

# The version of the rules for reading; null is the newest. A run keeps the one that it began with.
reading: null
