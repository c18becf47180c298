# Small look-alikes of what common programs and portals export.
# `values` are those of the first numeric column, `column`.

"yahoo":
  text: |
    Date,Open,Volume
    2024-01-04,1.5,100
    2024-01-05,null,null
    2024-01-08,2.5,300
    2024-01-09,3,400
  axis: [business-daily, "2024-01-04"]
  column: "Open"
  values: [1.5, null, 2.5, 3]

"yfinance":
  text: |
    Price,Close,High
    Ticker,AAPL,AAPL
    Date,,
    2024-03-07 00:00:00-05:00,1,2
    2024-03-08 00:00:00-05:00,2,3
    2024-03-11 00:00:00-04:00,3,4
    2024-03-12 00:00:00-04:00,4,5
  axis: [business-daily, "2024-03-07"]
  column: "Close"
  values: [1, 2, 3, 4]

"yfinance with two tickers":
  text: |
    Price,Close,Close,High,High
    Ticker,A,B,A,B
    Date,,,,
    2024-01-02,1,2,3,4
    2024-01-03,2,3,4,5
  axis: [daily, "2024-01-02"]
  column: "Close A"
  values: [1, 2]

"investing":
  text:
    "\ufeff\"Date\",\"Vol.\",\"Price\",\"Change %\"\n\
    \"01/16/2024\",\"1.1K\",\"4,765.98\",\"-0.37%\"\n\
    \"01/15/2024\",\"\",\"4,783.83\",\"0.08%\"\n\
    \"01/12/2024\",\"2.50M\",\"4,780.24\",\"-0.07%\"\n"
  axis: [business-daily, "2024-01-12"]
  column: "Vol."
  values: [2500000, null, 1100]

"investing in German":
  text: |
    "Datum","Zuletzt","Vol."
    "03.01.2024","16.538,39","1,2M"
    "02.01.2024","16.769,36","980,5K"
  axis: [daily, "2024-01-02"]
  column: "Zuletzt"
  values: [16769.36, 16538.39]

"nasdaq":
  text: |
    Date,Close/Last
    Jan 17 2024,$182.68
    Jan 16 2024,$183.63
  axis: [daily, "2024-01-16"]
  column: "Close/Last"
  values: [183.63, 182.68]

"fred":
  text: |
    DATE,DGS10
    2023-12-28,3.84
    2023-12-29,3.88
    2024-01-01,.
    2024-01-02,3.95
  axis: [business-daily, "2023-12-28"]
  column: "DGS10"
  values: [3.84, 3.88, null, 3.95]

"fred with the date of the request":
  text: |
    realtime_start,date,value
    2024-06-01,2020-01-01,1
    2024-06-01,2020-04-01,2
    2024-06-01,2020-07-01,3
  axis: [quarterly, "2020-01-01"]
  column: "value"
  values: [1, 2, 3]

"world bank":
  text: |
    "Data Source","World Development Indicators",

    "Last Updated Date","2024-06-28",

    "Country Name","Country Code","1960","1961","1962","1963",
    "Aruba","ABW","","5","6","7",
    "Chad","TCD","1","2","3","",
    "Nowhere","INX","","","","",
  axis: [yearly, "1961-01-01"]
  column: "value"
  values: [5, 6, 7, 1, 2, 3]

"world bank databank":
  text: |
    Country Name,2000 [YR2000],2001 [YR2001],2002 [YR2002]
    Chad,1,..,3
    ,,,
    Data from database: WDI,,,
  axis: [yearly, "2000-01-01"]
  column: "value"
  values: [1, null, 3]

"eurostat":
  text:
    "freq,unit,geo\\TIME_PERIOD\t2020-Q1 \t2020-Q2 \t2020-Q3 \n\
    Q,PC,AT\t1.5 \t: \t2.5 p\n\
    Q,PC,BE\t3 b\t4 \t5 ep\n"
  axis: [quarterly, "2020-01-01"]
  column: "value"
  values: [1.5, null, 2.5, 3, 4, 5]

"sdmx":
  text: |
    LAST UPDATE,geo,TIME_PERIOD,OBS_VALUE
    15/03/24 23:00:00,AT,2020,1
    15/03/24 23:00:00,AT,2021,2
    15/03/24 23:00:00,BE,2020,3
    15/03/24 23:00:00,BE,2021,4
  axis: [yearly, "2020-01-01"]
  column: "OBS_VALUE"
  values: [1, 2, 3, 4]

"years, quarters and months in one column":
  text: |
    "Title","CPI"
    "Release date","17-01-2024"
    "2020","9"
    "2020 Q1","8"
    "2020 JAN","1"
    "2020 FEB","2"
    "2020 MAR","3"
    "2020 APR","4"
  axis: [monthly, "2020-01-01"]
  column: "CPI"
  values: [1, 2, 3, 4]

"bls":
  text: |
    Series ID,Year,Period,Value
    CU1,2020,M11,1
    CU1,2020,M12,2
    CU1,2020,M13,9
    CU1,2021,M01,3
    CU1,2021,M02,4
  axis: [monthly, "2020-11-01"]
  column: "Value"
  values: [1, 2, 3, 4]

"a row per year, a column per month":
  text: |
    Global means
    Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,J-D
    1880,1,2,3,4,5,6,7,8,9,10,11,12,6.5
    1881,13,14,***,***,***,***,***,***,***,***,***,***,***
  axis: [monthly, "1880-01-01"]
  column: "value"
  values: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]

"dates across the top":
  text: |
    Province,Country,Lat,1/22/20,1/23/20,1/24/20
    ,Chad,15.4,0,1,2
    Ontario,Canada,51.2,3,4,5
  axis: [daily, "2020-01-22"]
  column: "value"
  values: [3, 4, 5, 0, 1, 2]

"google analytics":
  text: |
    # ------
    # Start date: 20240101

    Date,Users
    20240130,5
    20240131,6
    20240201,7
    ,18
  axis: [daily, "2024-01-30"]
  column: "Users"
  values: [5, 6, 7]

"google analytics by day number":
  text: |
    # Report

    Nth day,Users
    0000,5
    0001,6
    0002,7
  axis: [row numbers, 0]
  column: "Users"
  values: [5, 6, 7]

"google trends":
  text: |
    Category: All categories

    Week,tea: (Worldwide)
    2024-01-07,<1
    2024-01-14,<1
    2024-01-21,40
  axis: [weekly, "2024-01-07"]
  column: "tea: (Worldwide)"
  values: [1, 1, 40]

"noaa daily":
  text: |
    "STATION","NAME","DATE","TMAX"
    "USW1","NY CITY, NY US","2024-01-01","  47"
    "USW1","NY CITY, NY US","2024-01-02","  42"
  axis: [daily, "2024-01-01"]
  column: "TMAX"
  values: [47, 42]

"noaa climate at a glance":
  text: |
    Global Land and Ocean
    Units: Degrees Celsius
    Missing: -999
    Date,Anomaly
    185011,-0.4
    185012,-999
    185101,-0.2
  axis: [monthly, "1850-11-01"]
  column: "Anomaly"
  values: [-0.4, null, -0.2]

"mauna loa":
  text: |
    # USE OF DATA, freely
    #
    year,month,decimal date,average
    1958,3,1958.2027,315.7
    1958,4,1958.2877,317.4
    1958,5,1958.3699,317.5
  axis: [monthly, "1958-03-01"]
  column: "average"
  values: [315.7, 317.4, 317.5]

"buoy":
  text: |
    #YY  MM DD hh mm WDIR WSPD
    #yr  mo dy hr mn degT m/s
    2024 01 01 23 40  250  5.5
    2024 01 01 23 50   90  6.5
    2024 01 02 00 00  100  7.0
  axis: [every 10 minutes, "2024-01-01 23:40"]
  column: "WDIR"
  values: [250, 90, 100]

"nasa power":
  text: |
    -BEGIN HEADER-
    Dates (month/day/year): 01/01/2020 through 12/31/2020
    -END HEADER-
    YEAR,DOY,T2M
    2020,365,1.5
    2020,366,2.5
    2021,1,3.5
  axis: [daily, "2020-12-30"]
  column: "T2M"
  values: [1.5, 2.5, 3.5]

"open-meteo":
  text: |
    latitude,longitude,elevation
    52.5,13.4,38.0

    time,temperature_2m (°C)
    2024-01-01T00:00,3.5
    2024-01-01T01:00,3.1
    2024-01-01T02:00,3
  axis: [hourly, "2024-01-01"]
  column: "temperature_2m (°C)"
  values: [3.5, 3.1, 3]

"german weather service":
  text: |
    STATIONS_ID;MESS_DATUM;TT_TU;eor
       44;2024010122;   3.5;eor
       44;2024010123;  -999;eor
       44;2024010200;   3.1;eor
  axis: [hourly, "2024-01-01 22:00"]
  column: "TT_TU"
  values: [3.5, null, 3.1]

"data logger":
  text: |
    "TOA5","Site","CR1000"
    "TIMESTAMP","RECORD","AirT"
    "TS","RN","Deg C"
    "","","Avg"
    "2024-01-01 00:00:00",0,1.5
    "2024-01-01 00:30:00",1,"NAN"
    "2024-01-01 01:00:00",2,2.5
  axis: [every 30 minutes, "2024-01-01"]
  column: "AirT"
  values: [1.5, null, 2.5]

"entso-e":
  text: |
    "MTU (CET/CEST)","Price","Currency"
    "31.01.2023 23:00 - 01.02.2023 00:00","1.5","EUR"
    "01.02.2023 00:00 - 01.02.2023 01:00","n/e","EUR"
    "01.02.2023 01:00 - 01.02.2023 02:00","2.5","EUR"
  axis: [hourly, "2023-01-31 23:00"]
  column: "Price"
  values: [1.5, null, 2.5]

"from and until":
  text: |
    Datum von;Datum bis;Last [MWh]
    13.01.2024 00:00;13.01.2024 00:15;10.234,50
    13.01.2024 00:15;13.01.2024 00:30;9.876,25
  axis: [every 15 minutes, "2024-01-13"]
  column: "Last [MWh]"
  values: [10234.5, 9876.25]

"smart meter":
  text: |
    Consumption (kWh), Start, End
    0.125, 2024-03-31T00:30:00+00:00, 2024-03-31T02:00:00+01:00
    0.25, 2024-03-31T02:00:00+01:00, 2024-03-31T02:30:00+01:00
  axis: [every 30 minutes, "2024-03-31 00:30Z"]
  column: "Consumption (kWh)"
  values: [0.125, 0.25]

"green button":
  text: |
    Name,A CUSTOMER
    Account Number,123

    TYPE,DATE,START TIME,END TIME,USAGE,COST
    Electric usage,1/13/2024,22:00,22:59,0.5,$0.10
    Electric usage,1/13/2024,23:00,23:59,0.7,$0.14
    Electric usage,1/14/2024,0:00,0:59,0.9,$0.18
  axis: [hourly, "2024-01-13 22:00"]
  column: "USAGE"
  values: [0.5, 0.7, 0.9]

"a row per day, a column per four hours":
  text: |
    Date,00:00,04:00,08:00,12:00,16:00,20:00,Total
    2024-01-01,1,2,3,4,5,6,21
    2024-01-02,7,8,9,10,11,12,57
  axis: [every 4 hours, "2024-01-01"]
  column: "value"
  values: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]

"hours from 1 to 24":
  text: |
    Date,Hour Ending,Demand
    2024-01-01,23,1
    2024-01-01,24,2
    2024-01-02,1,3
  axis: [hourly, "2024-01-01 23:00"]
  column: "Demand"
  values: [1, 2, 3]

"24:00":
  text: |
    Hour Ending,Load
    01/31/2024 23:00,1
    01/31/2024 24:00,2
    02/01/2024 01:00,3
  axis: [hourly, "2024-01-31 23:00"]
  column: "Load"
  values: [1, 2, 3]

"settlement periods":
  text: |
    SETTLEMENT_DATE,SETTLEMENT_PERIOD,ND
    01-JAN-2024,47,1
    01-JAN-2024,48,2
    02-JAN-2024,1,3
  axis: [every 30 minutes, "2024-01-01 23:00"]
  column: "ND"
  values: [1, 2, 3]

"hours as ranges":
  text: |
    Day,Slot,kWh
    2024-01-01,08:00-09:00,1
    2024-01-01,09:00-10:00,2
    2024-01-01,10:00-11:00,3
  axis: [hourly, "2024-01-01 08:00"]
  column: "kWh"
  values: [1, 2, 3]

"hours as ranges behind the date":
  text: |
    Time,kWh
    2024-01-01 08:00-09:00,1
    2024-01-01 09:00-10:00,2
    2024-01-01 10:00-11:00,3
  axis: [hourly, "2024-01-01 08:00"]
  column: "kWh"
  values: [1, 2, 3]

"930 for half past nine":
  text: |
    <TICKER>,<DATE>,<TIME>,<CLOSE>
    X,20240102,930,1
    X,20240102,1000,2
    X,20240102,1030,3
  axis: [every 30 minutes, "2024-01-02 09:30"]
  column: "<CLOSE>"
  values: [1, 2, 3]

"am and pm":
  text: |
    Date,Total
    1/13/2024 11:00:00 PM,1
    1/14/2024 12:00:00 AM,2
    1/14/2024 1:00:00 AM,3
  axis: [hourly, "2024-01-13 23:00"]
  column: "Total"
  values: [1, 2, 3]

"year, month, day and hour":
  text: |
    No,year,month,day,hour,pm2.5,cbwd
    1,2010,1,31,22,5,NW
    2,2010,1,31,23,NA,cv
    3,2010,2,1,0,7,SE
  axis: [hourly, "2010-01-31 22:00"]
  column: "pm2.5"
  values: [5, null, 7]

"year and month names, the year merged":
  text: |
    Jahr;Monat;Umsatz
    2023;November;1
    ;Dezember;2
    2024;Januar;3
    ;Februar;4
    ;März;5
    Summe;;15
  axis: [monthly, "2023-11-01"]
  column: "Umsatz"
  values: [1, 2, 3, 4, 5]

"year and week":
  text: |
    YEAR,WEEK,cases
    2020,52,1
    2020,53,2
    2021,1,3
  axis: [weekly, "2020-12-21"]
  column: "cases"
  values: [1, 2, 3]

"year and quarter":
  text: |
    Quarter,Year,gdp
    Q4,2020,1
    Q1,2021,2
    Q2,2021,3
  axis: [quarterly, "2020-10-01"]
  column: "gdp"
  values: [1, 2, 3]

"a time of day that is a measurement":
  text: |
    date,sunrise,t
    2024-01-01,08:17,1
    2024-01-02,08:16,2
    2024-01-03,08:16,4
  axis: [daily, "2024-01-01"]
  column: "t"
  values: [1, 2, 4]

"spreadsheet serials":
  text: |
    Date,v
    45292,1
    45293,2
    45294,3
  axis: [daily, "2024-01-01"]
  column: "v"
  values: [1, 2, 3]

"serials with hours":
  text: |
    When,v
    45292,1
    45292.04166667,2
    45292.08333333,3
  axis: [hourly, "2024-01-01"]
  column: "v"
  values: [1, 2, 3]

"exchange candles without a header":
  text: |
    1704067200000,42283.5,1704070799999
    1704070800000,42475.2,1704074399999
    1704074400000,42613.5,1704077999999
  axis: [hourly, "2024-01-01"]
  column: "column 2"
  values: [42283.5, 42475.2, 42613.5]

"r with fractional years":
  text: |
    "","time","value"
    "1",1949,112
    "2",1949.08333333333,118
    "3",1949.16666666667,132
  axis: [monthly, "1949-01-01"]
  column: "value"
  values: [112, 118, 132]

"r without a heading for its row names":
  text: |
    "a" "b"
    "2024-01-01" 1 2
    "2024-01-02" 3 4
  axis: [daily, "2024-01-01"]
  column: "a"
  values: [1, 3]

"year.month":
  text: |
    Date,P
    1871.09,1
    1871.1,2
    1871.11,3
  axis: [monthly, "1871-09-01"]
  column: "P"
  values: [1, 2, 3]

"pandas with its index":
  text: |
    ,date,y
    0,2024-01-01,5
    1,2024-01-02,6
    2,2024-01-03,9
  axis: [daily, "2024-01-01"]
  column: "y"
  values: [5, 6, 9]

"pandas series":
  text: |
    ,0
    2024-01-01,5
    2024-01-02,6
  axis: [daily, "2024-01-01"]
  column: "0"
  values: [5, 6]

"numbers as names":
  text: |
    date,2001,2002,2003
    2024-01-01,5,1,1
    2024-01-02,6,1,1
  axis: [daily, "2024-01-01"]
  column: "2001"
  values: [5, 6]

"accounting":
  text:
    "Month,Profit\n\
    Jan-24,\" $1,200.50 \"\n\
    Feb-24,\" $(300.00)\"\n\
    Mar-24, $-   \n\
    Apr-24,-$5\n\
    May-24,7-\n\
    Total,\"$888.50\"\n"
  axis: [monthly, "2024-01-01"]
  column: "Profit"
  values: [1200.5, -300, 0, -5, -7]

"french":
  text:
    "sep=;\n\
    Mois;Ventes\n\
    janv. 2024;1\u202f234,5 \u20ac\n\
    f\u00e9vr. 2024;\u2212987,0 \u20ac\n"
  axis: [monthly, "2024-01-01"]
  column: "Ventes"
  values: [1234.5, -987]

"swiss":
  text: |
    Datum;CHF
    30.01.24;1'234.50
    31.01.24;12'000
  axis: [daily, "2024-01-30"]
  column: "CHF"
  values: [1234.5, 12000]

"lakhs":
  text: |
    Date,Sales
    30-Jan-24,"1,23,456"
    31-Jan-24,"99,000"
  axis: [daily, "2024-01-30"]
  column: "Sales"
  values: [123456, 99000]

"thousands beside hundreds":
  text: |
    Tag;Besuche
    13.01.2024;950
    14.01.2024;1.020
  axis: [daily, "2024-01-13"]
  column: "Besuche"
  values: [950, 1020]

"units and percentages":
  text: |
    day,used,share
    2024-01-01,7 kWh,5%
    2024-01-02,8.5 kWh,6%
  axis: [daily, "2024-01-01"]
  column: "used"
  values: [7, 8.5]

"three decimals":
  text: |
    Tag;Preis
    13.01.2024;1,759
    14.01.2024;1,749
  axis: [daily, "2024-01-13"]
  column: "Preis"
  values: [1.759, 1.749]

"full-width digits":
  text:
    "day,v\n\
    2024-01-01,1\n\
    2024-01-02,\uff12\uff0e\uff15\n"
  axis: [daily, "2024-01-01"]
  column: "v"
  values: [1, 2.5]

"kelvin":
  text: |
    day,T
    2024-01-01,293 K
    2024-01-02,294 K
  axis: [daily, "2024-01-01"]
  column: "T"
  values: [293, 294]

"footnotes and a stray mark":
  text: |
    "Date","Min"
    "1981-01-01",20.7
    "1981-01-02",?0.2
    "1981-01-03",18.8

    Daily minimum in Melbourne, Australia, 1981-1990
    * provisional
  axis: [daily, "1981-01-01"]
  column: "Min"
  values: [20.7, null, 18.8]

"subtotals and a repeated header":
  text: |
    date,v
    2024-01-30,1
    2024-01-31,2
    Total January,3
    date,v
    2024-02-01,3
    2024-02-02,4
  axis: [daily, "2024-01-30"]
  column: "v"
  values: [1, 2, 3, 4]

"one column of decimal commas":
  text: |
    Wert
    1,5
    2,25

    3
  axis: [row numbers, 0]
  column: "Wert"
  values: [1.5, 2.25, null, 3]

"bare numbers":
  text: |
    2010,7
    1990,8
    2004,9
    1995,3
  axis: [row numbers, 0]
  column: "column 1"
  values: [2010, 1990, 2004, 1995]

"large numbers that are no dates":
  text: |
    population,births
    331002651,5
    332915073,6
    333287557,4
    339996563,7
  axis: [row numbers, 0]
  column: "population"
  values: [331002651, 332915073, 333287557, 339996563]

"months that name no year":
  text: |
    Month,Sales
    1-01,266.0
    1-02,145.9
    1-03,183.1
  axis: [row numbers, 0]
  column: "Sales"
  values: [266, 145.9, 183.1]

"an hour far from its date":
  text: |
    dteday,season,hr,cnt
    2011-01-01,1,22,5
    2011-01-01,1,23,6
    2011-01-02,1,0,7
    2011-01-02,1,1,8
  axis: [hourly, "2011-01-01 22:00"]
  column: "season"
  values: [1, 1, 1, 1]

"an unknown word in most cells":
  text: |
    date,v
    2024-01-01,1
    2024-01-02,n.v.
    2024-01-03,n.v.
    2024-01-04,n.v.
    2024-01-05,2
  axis: [daily, "2024-01-01"]
  column: "v"
  values: [1, null, null, null, 2]

"tableau":
  text: |
    Quarter of Order Date,Year of Order Date,Sales
    Q4,2020,1
    Q1,2021,2
    Q2,2021,3
  axis: [quarterly, "2020-10-01"]
  column: "Sales"
  values: [1, 2, 3]

"sap periods":
  text: |
    Fiscal year/period;Amount
    011.2022;1,00
    012.2022;2,00
    001.2023;3,00
  axis: [monthly, "2022-11-01"]
  column: "Amount"
  values: [1, 2, 3]

"the 13th month is the year":
  text: |
    YYYYMM,Value
    202211,1
    202212,2
    202213,99
    202301,3
  axis: [monthly, "2022-11-01"]
  column: "Value"
  values: [1, 2, 3]

"two shifts":
  text: |
    Date,Shift,Output
    2024-01-01,00:00-12:00,1
    2024-01-01,12:00-23:59,2
    2024-01-02,00:00-12:00,3
  axis: [every 12 hours, "2024-01-01"]
  column: "Output"
  values: [1, 2, 3]
