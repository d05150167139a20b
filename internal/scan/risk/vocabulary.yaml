# The classifier's words. Each value is words with spaces between them; an underscore joins a phrase.
# Give a word's bare form: a final "s" is understood.

# Words that are seldom anything but verbs.
verbs:
  Read: >-
    get list read search find fetch retrieve describe show view inspect lookup browse count explain return
    display obtain enumerate discover compare analyze analyse summarize summarise calculate compute convert
    validate verify extract scrape locate identify determine examine explore recommend suggest translate
    whoami echo peek provide tell see investigate assess audit consult ask parse preview geocode print dump reveal
  Write: >-
    create add update edit write set put insert upsert modify rename move copy duplicate clone upload save
    append replace assign unassign attach detach associate enable disable activate deactivate send submit
    publish unpublish approve reject merge fork invite register configure apply reply forward mark pin unpin
    unstar subscribe unsubscribe follow unfollow unlock mute unmute restore unarchive reopen dismiss accept
    decline manage toggle switch sync migrate promote transition adjust notify initialize init provision
    install upgrade rebase revert make mkdir join leave react unlink connect disconnect pause resume
    unapprove suspend rotate renew unprotect protect reorder reprioritize reassign acknowledge authenticate login
    logout push scale give prepare unresolve confirm amend reserve allocate revise reschedule resend
  Execute: >-
    execute exec eval evaluate invoke launch spawn rerun retry restart reboot redeploy compile click navigate
    hover drag press scroll tap swipe interact emulate simulate boot
  Destructive: >-
    delete remove destroy purge erase wipe truncate terminate kill uninstall revoke prune discard expunge
    unregister deregister evict rm rmdir del teardown clear cleanup obliterate shred deprovision forget
  Financial: >-
    pay buy sell purchase withdraw donate reimburse disburse remit liquidate

# Words that are often nouns. In a name they count only if it has none of the above.
ambiguous:
  Read: >-
    query check status info information detail stats history summary metadata overview download diff log
    logs look watch monitor wait poll ping resolve help docs documentation report export map head tail cat ls grep
    stat snapshot screenshot take capture filter scan estimate forecast aggregate load research
    tree balance health version usage reader explorer inspector
  Write: >-
    post patch comment change commit store record import tag label link share schedule book star lock close open
    archive draft request review vote rate grant complete finalize generate stop cancel abort rollback rollout
    reset bookmark email message upvote block unblock flag enroll resize checkout new note handle setup select
  Execute: >-
    run start trigger deploy build call perform dispatch sample train play type fill shell bash command script
    terminal sql python benchmark automate crawl test fire
  Destructive: drop flush trash empty void
  Financial: refund charge transfer payout deposit trade swap bid stake mint wire

# Verbs that count wherever they stand in a name.
unmistakable: delete destroy purge erase wipe remove execute exec replace

# Reading verbs that may be another verb's object, as in "drop_view". Then the description decides.
nouns: view list audit search count

# Verbs that say too little, in a description, to outweigh the name.
vague: perform generate call make build manage start take give open request sample type post set prepare new

# Verbs that explain a destructiveHint without anything being removed.
overwriting: >-
  update edit write overwrite set put patch modify replace rename move apply upsert merge push scale upgrade
  rollout install rebase amend revise change reschedule assign unassign reassign approve reject complete mark toggle
  pause resume enable disable activate deactivate archive restore

# A verb and what it acts on.
pairs:
  - category: Financial
    verbs: create make send place submit execute issue process initiate post capture authorize confirm complete start new add approve accept amend
    objects: >-
      payment refund payout charge transfer order trade purchase withdrawal deposit money fund subscription
      checkout swap bid booking wire remittance usdc eth btc sol crypto
  - category: Financial
    verbs: create send submit broadcast
    objects: transaction
  - category: Financial
    verbs: update activate resume renew upgrade
    objects: subscription
  - category: Financial
    verbs: open close
    objects: position
  - category: Execute
    verbs: create start submit queue enqueue schedule new dispatch play resume
    objects: job pipeline build deployment workflow_run run execution process batch_job training
  - category: Execute
    verbs: generate
    objects: text image video audio speech embedding completion
  - category: Destructive
    verbs: cancel
    objects: subscription order booking reservation invoice
  - category: Read
    verbs: select
    objects: row record
  - category: Read
    verbs: truncate
    objects: response output result text content line
  - category: Read
    verbs: open
    objects: node file document
  - category: Read
    verbs: generate
    objects: type
  - category: Execute
    verbs: query submit send apply aggregate run
    objects: sql database db graphql graph_ql cypher command script aggregation migration
  - category: Destructive
    verbs: reset
    objects: branch database db data hard
  - category: Write
    verbs: start
    objects: recording timer
  - category: Write
    verbs: resolve
    objects: thread comment issue incident alert conversation ticket

# After such an object, these make it a mere record: a "payment method" moves no money.
passive: >-
  method link comment note template label tag plan status rule variable schedule definition config
  configuration alert report tracking tracker key webhook trigger id

# A tool that is about one of these, and does more than read, drives a browser.
browser: browser puppeteer playwright selenium webpage web_page devtools element_on_the page_s_window new_tab

# Parameters that choose what a tool does.
selectors: action method operation op command subcommand verb

# Parameters that are evidence in themselves.
parameters:
  Execute: sql script command cmd shell javascript js cypher expression code function statement
# Those that count only where nothing else does.
lookups: code function expression statement
# A tool that takes one of these parameters, and names one of these languages, runs what it is given.
queries: query queries statement expr expression pipeline
languages: >-
  sql graphql graph_ql cypher sparql soql gremlin kql kusto promql logql nrql esql dsl aggregation

# What may come before a description's verb.
fillers: >-
  this tool use used to a an the will can allows allow lets let you it that which for function endpoint helps help
  permanently quickly safely automatically recursively efficiently directly simply bulk batch forcefully force
  irreversibly immediately optionally manually please only also deprecated re purpose description caution warning important beta experimental
joiners: "and or then , /"
# What ends a verb's object.
stops: for to from in on of with by at that which about using into as when if
# What starts an object, and so shows that the word before it is a verb.
determiners: the a an all any each every it them its their your this these those everything
# What always has a verb after it, and the tool as its subject.
resumers: then also but afterwards finally additionally subsequently silently
# What makes the rest of a clause something that the tool does not do.
denials: nothing not never cannot t without nor whether how who
# What makes the rest of a sentence advice to the model.
advice: use call you should must instead before useful example prefer try need needs want wants
# What starts a clause that only says which things are meant, or what could become of them.
qualifiers: that which what where when if once until unless can may

# A tool that only reads needs approval if it returns one of these.
secrets: >-
  env printenv getenv environ dotenv environment_variable secret credential password passphrase api_key apikey private_key
  access_key ssh_key access_token auth_token api_token bearer_token refresh_token session_token keychain connection_string
  mnemonic seed_phrase totp
# After one of those, these show that only facts about it are returned.
about_secrets: scanning policy strength name metadata status usage requirement rule id type
# What ends the list of what a tool returns.
means: using with without by for if when via requires excluding except but not no never

signals:
  bulk:
    name: bulk batch many multiple multi mass all
    description: bulk in_batch batch_of at_once in_parallel
  free_form_code:
    name: sql eval evaluate exec shell bash script command graphql graph_ql cypher
    parameter: sql code script command cmd expression function javascript query statement cypher graphql pipeline
    description: arbitrary_code arbitrary_sql raw_sql shell_command sql_query javascript
  file_path:
    name: file
    parameter: path filepath file filename dir directory folder cwd
  url:
    parameter: url uri href endpoint webhook website link
    format: uri url uri-reference iri
  credentials:
    name: env secret credential password token api_key apikey private_key access_key keychain
    parameter: password passwd passphrase secret token credential api_key apikey private_key access_key authorization cookie connection_string env
    description: environment_variable env_var credential password secret api_key access_token private_key connection_string
  raw_html:
    name: html
    parameter: html
    description: raw_html html_content inner_html outer_html

# Words that clear a parameter of its signal, as in "page_token".
innocent: page next continuation cursor pagination id type status country currency language
